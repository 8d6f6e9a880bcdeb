"""Moving an assistant's servers behind the gateway, and back. Needs the `[mcp]` extra.

`discovery` finds the assistants' files, and `survey` starts their servers and decides which can
move, by the assistant's own `rules` among other things. `record` keeps the result in our config.
Only `switch` and `skill` write anything of the assistant's.
"""

from mcp_router.common.errors import needs_extra

with needs_extra("mcp"):
    import tomli_w  # noqa: F401

    import mcp_router.router  # noqa: F401
