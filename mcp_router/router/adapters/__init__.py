"""The adapters' first import paths. Each module only points to `mcp_router.adapters`."""
