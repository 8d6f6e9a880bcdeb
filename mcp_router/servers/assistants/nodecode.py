"""Nodecode."""

from mcp_router.servers.assistants.base import Assistant


class Nodecode(Assistant):
    name = "nodecode"
    key = ("mcp", "servers")
