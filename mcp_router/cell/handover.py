"""An answer for a caller that did not pass the catalog."""

from collections import Counter
from typing import Any

from mcp_router.api import Catalog
from mcp_router.core.answer import Choice, Selection

NEAREST_MISSES = 10


def handed_over(answer: Selection, catalog: Catalog) -> Selection:
    """Add the definitions that the caller lacks, and cut the rejections that it has no use for.

    An answer must not cost more context than it saves.
    """

    def defined(choice: Choice) -> Choice:
        if choice.signature:
            return choice
        tool = catalog[choice.id]
        definition: dict[str, Any] = {"description": tool.description}
        if tool.input_schema is not None:
            definition["input_schema"] = tool.input_schema
        return choice.model_copy(update=definition)

    changes: dict[str, Any] = {"selected": tuple(map(defined, answer.selected))}
    if "rejected" in answer.model_fields_set:
        changes["rejected"] = answer.rejected[:NEAREST_MISSES]
        changes["rejected_counts"] = dict(Counter(miss.reason for miss in answer.rejected))
    return answer.model_copy(update=changes)
