"""`python -m mcp_router` is the `mcp-router` command."""

from mcp_router.cli import main

raise SystemExit(main())
