"""The cell and the gateway as MCP servers. Needs the `[mcp]` extra."""
