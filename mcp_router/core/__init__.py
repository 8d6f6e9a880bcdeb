"""The pure selector: no I/O beyond its word tables, no clock, no randomness and no logging."""

from mcp_router.common.errors import InputError
from mcp_router.core.answer import Choice, Fallback, Rejection, Selection
from mcp_router.core.catalog import Catalog
from mcp_router.core.profile import ToolProfile
from mcp_router.core.selection import select_tools

__all__ = [
    "Catalog",
    "Choice",
    "Fallback",
    "InputError",
    "Rejection",
    "Selection",
    "ToolProfile",
    "select_tools",
]
