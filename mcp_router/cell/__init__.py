"""The cell: a plug-in that gives a host assistant one tool, one command and one help page."""

from mcp_router.cell.host import Host, Registration
from mcp_router.cell.lifecycle import Cell
from mcp_router.files.config import Section

__all__ = ["Cell", "Host", "Registration", "Section"]
