"""Moving an assistant's servers behind the gateway, and back. Needs the `[mcp]` extra.

Theory of operation. A server's entry has one of two places: its assistant's file, or our config.
Where both have it, the assistant's counts, for setup and for the gateway alike. So an entry is
copied to its new place before it leaves the old, and an interruption at any write loses nothing.

`discovery` finds the assistants' files. A `Planner` decides where each server belongs: first by the
assistant's rules alone, and then, for those that may be started, by what they turn out to offer.
Planning writes nothing. Only `switch` does, under the lock of `SetupConfig`, and each change to a
file that a person also edits goes through a `FileEdit`.
"""

from mcp_router.common.errors import needs_extra

with needs_extra("mcp"):
    import tomli_w  # noqa: F401

    import mcp_router.router  # noqa: F401
