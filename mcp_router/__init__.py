"""Pick the few tools that a query needs, inside a token budget, and say why.

Start with `select_tools`. A `Catalog` indexes tools once, and `explain` shows the parts of a score.

>>> select_tools("open a ticket", [{"name": "create_issue"}, {"name": "send_email"}]).selected[0].id
'create_issue'
"""

from mcp_router.api import explain, select_tools
from mcp_router.catalog import Catalog
from mcp_router.common.errors import InputError
from mcp_router.core.answer import Choice, Fallback, Rejection, Selection
from mcp_router.core.explanation import Explanation
from mcp_router.core.profile import ToolProfile

__all__ = [
    "Catalog",
    "Choice",
    "Explanation",
    "Fallback",
    "InputError",
    "Rejection",
    "Selection",
    "ToolProfile",
    "explain",
    "select_tools",
]
