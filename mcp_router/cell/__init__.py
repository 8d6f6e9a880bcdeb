"""The cell: one tool, one command and one help page, for any host."""

from mcp_router.cell.host import Host, Registration
from mcp_router.cell.lifecycle import Cell
from mcp_router.files.config import Section

__all__ = ["Cell", "Host", "Registration", "Section"]
