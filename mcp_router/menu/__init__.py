"""The meta-tools and their replies, by which a model finds tools. No I/O, and no MCP SDK."""
