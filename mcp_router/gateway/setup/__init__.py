"""Saving an assistant's tools as a catalog, and moving the servers that the user names.

Setup works in three steps, and only the last one writes anything:

1. `discovery` finds the assistants' files, and the server lists in them.
2. A `Planner` starts each list's servers, and makes a `Plan` that says which go behind the gateway.
   `mentions` searches the assistant's other files for the names of those servers.
3. `switch` carries the plans out. Every change to a file that a person also edits goes through a
   `FileEdit`, which changes nothing else in that file.

A server list is the object in an assistant's file that holds the servers' entries. A file may have
one list for the user and one for each project. "Our config" is MCP Router's own config file.

A server's entry lives either in its assistant's file or in our config. The entry is copied to its
new place before it is removed from the old place, so an interruption at any write loses nothing.
If both places have the entry, the assistant's version wins.
"""

from mcp_router.common.errors import needs_extra

with needs_extra("mcp"):
    import tomli_w  # noqa: F401

    import mcp_router.router  # noqa: F401
