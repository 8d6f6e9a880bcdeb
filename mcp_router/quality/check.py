"""Finding the tools of a catalog that will be hard to find."""

import sys
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from mcp_router.common.text import inert, shortened, to_json
from mcp_router.common.validation import parse
from mcp_router.core.index import CatalogIndex
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.weights import Weights
from mcp_router.core.request import Preferences, Request
from mcp_router.core.select import select

Problem = Literal["no_description", "no_examples", "look_alike", "over_budget", "not_found"]

_ALIKE = 0.85  # the share of their words that two tools have in common
_LONGEST_QUERY = 500
_TEMPLATE_HEADING = """\
// Overrides for MCP Router. Give each tool five examples of 3 to 10 words, with no names or ids:
// three plain requests in different everyday words, and two needs that only imply the tool.
"""


class Finding(NamedTuple):
    id: str
    problem: Problem
    detail: str = ""


class Checker:
    """Asks for each tool as a user with these preferences would."""

    def __init__(self, index: CatalogIndex, preferences: Preferences, phrasebook: bool) -> None:
        # To repeat an example is to name its tool, so without this every example would pass.
        self._index = CatalogIndex(index.given, phrasebook=phrasebook, weights=Weights(named=0))
        self._preferences = preferences
        self.tools = [tool for tool in self._index.tools if tool.enabled]

    def findings(self, tool: ToolProfile) -> Iterator[Finding]:
        if not tool.description.strip():
            yield Finding(tool.id, "no_description")
        if not tool.examples:
            yield Finding(tool.id, "no_examples")
        own = _words(tool)
        for other in self._first_five(f"{tool.name} {tool.description}", tool.scope):
            if other is not tool and len(own & _words(other)) > _ALIKE * len(own | _words(other)):
                yield Finding(tool.id, "look_alike", other.id)
                break
        cost = self._index.cost(self._index.positions[tool.id], self._preferences.detail)
        if cost > self._preferences.budget_tokens:
            yield Finding(tool.id, "over_budget", f"{cost} tokens")
        lost = [text for text in tool.examples if tool not in self._first_five(text, tool.scope)]
        if lost and (2 * len(lost) >= len(tool.examples) or tool.id not in self._index.products):
            yield Finding(tool.id, "not_found", " | ".join(lost))

    def _first_five(self, query: str, scope: str) -> list[ToolProfile]:
        changes = {"max_tools": 5, "budget_tokens": sys.maxsize, "pinned": (), "scope": scope}
        members = {name: getattr(self._preferences, name) for name in Preferences.model_fields}
        request = parse(Request, members | changes | {"query": query[:_LONGEST_QUERY]})
        return [kept.tool for kept in select(request, self._index).filling.kept]


def template(tools: Iterable[ToolProfile]) -> str:
    """An overrides file in which each tool's examples are yet to be written."""
    entries = [
        f"  // {inert(shortened(tool.description, 300)) or 'No description.'}\n"
        f'  {to_json(tool.id)}: {{"examples": []}}'
        for tool in tools
    ]
    return _TEMPLATE_HEADING + "{\n" + ",\n".join(entries) + "\n}\n"


def _words(tool: ToolProfile) -> set[str]:
    return set(dict(vocabulary().content_words(f"{tool.name} {tool.description}")))
