"""The answer for a caller that did not pass the catalog, and so lacks the tools' definitions."""

from collections import Counter
from typing import Any

from mcp_router.catalog import Catalog, index_of
from mcp_router.core.answer import Choice, Selection
from mcp_router.core.request import Request
from mcp_router.core.select import select
from mcp_router.core.wording import selection_of

NEAREST_MISSES = 10


def hand_over(request: Request, catalog: Catalog) -> Selection:
    """Select, add the chosen tools' definitions, and cut the list of rejections short.

    The rejections are cut because an answer must not cost more context than it saves. If the best
    tool's definition is over the budget, the tool is given as its signature.
    """
    answer = selection_of(select(request, index_of(catalog), may_shorten=True))
    changes: dict[str, Any] = {}
    changes["selected"] = tuple(_with_definition(choice, catalog) for choice in answer.selected)
    if "rejected" in answer.model_fields_set:
        changes["rejected"] = answer.rejected[:NEAREST_MISSES]
        changes["rejected_counts"] = dict(Counter(miss.reason for miss in answer.rejected))
    return answer.model_copy(update=changes)


def _with_definition(choice: Choice, catalog: Catalog) -> Choice:
    if choice.signature:
        return choice
    tool = catalog[choice.id]
    definition: dict[str, Any] = {"description": tool.description}
    if tool.input_schema is not None:
        definition["input_schema"] = tool.input_schema
    return choice.model_copy(update=definition)
