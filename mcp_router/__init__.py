"""Pick the few tools that a query needs, inside a token budget, and say why."""

from mcp_router.api import Catalog
from mcp_router.core import (
    Choice,
    Fallback,
    InputError,
    Rejection,
    Selection,
    ToolProfile,
    select_tools,
)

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
