"""The gateway: one MCP server over a `ToolRouter`'s servers. Needs the `[mcp]` extra.

Start at `server.py`. `setup` moves an assistant's servers behind it, and `status` examines them.
"""
