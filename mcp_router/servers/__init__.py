"""Server lists as users have them, and what their assistants say about each tool. No SDK is needed.

`config.load` reads a file into specs and options. `assistants` has a module for each assistant, and
`rules` answers what governs a tool.
"""
