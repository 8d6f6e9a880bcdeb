"""The gateway: one MCP server over a `ToolRouter`'s servers. Needs the `[mcp]` extra.

Start reading at `server.py`. `setup` moves an assistant's servers behind the gateway, and `status`
checks their health.
"""
