"""Pick the few tools that a query needs, inside a token budget, and say why.

Start with `select_tools`. A `Catalog` indexes tools once, `explain` shows the parts of a score, and
`evaluate` scores a catalog on labelled queries.

>>> select_tools("open a ticket", [{"name": "create_issue"}, {"name": "send_email"}]).selected[0].id
'create_issue'
"""

from mcp_router.api import explain, select_tools
from mcp_router.catalog import Catalog
from mcp_router.common.errors import InputError
from mcp_router.core.answer import Choice, Fallback, Rejection, Selection
from mcp_router.core.explanation import Explanation
from mcp_router.core.profile import ToolProfile
from mcp_router.quality.evaluation import evaluate

__all__ = [
    "Catalog",
    "Choice",
    "Explanation",
    "Fallback",
    "InputError",
    "Rejection",
    "Selection",
    "ToolProfile",
    "evaluate",
    "explain",
    "select_tools",
]
