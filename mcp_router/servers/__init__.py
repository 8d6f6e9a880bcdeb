"""Reading server lists as users have them, in any assistant's dialect. No SDK is needed.

Start at `config.load`, which reads a file into a `ServerSpec` for each server, and the options.
"""
