"""Checking a catalog for tools that searches are likely to miss."""

import sys
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from mcp_router.common.text import inert, shortened, to_json
from mcp_router.common.validation import parse
from mcp_router.core.index import CatalogIndex
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.names import NameIndex
from mcp_router.core.request import Preferences, Request
from mcp_router.core.select import select

Problem = Literal["no_description", "no_examples", "look_alike", "over_budget", "not_found"]

_ALIKE = 0.85  # two tools look alike if they have more than this share of their words in common
_LONGEST_QUERY = 500
_TEMPLATE_HEADING = """\
// Overrides for MCP Router. Give each tool five examples of 3 to 10 words, with no names or ids:
// three plain requests in different everyday words, and two needs that only imply the tool.
"""


class Finding(NamedTuple):
    """One problem with one tool. `detail` has the look-alike, the cost or the failed examples."""

    id: str
    problem: Problem
    detail: str = ""


class Checker:
    """Checks each tool by searching for it with the user's preferences."""

    def __init__(self, index: CatalogIndex, preferences: Preferences, phrasebook: bool) -> None:
        self._index = CatalogIndex(index.given, phrasebook=phrasebook)
        # A query that repeats an example counts as naming the tool. If this index knew any names,
        # every example would therefore find its tool.
        self._index.names = NameIndex([])
        self._preferences = preferences
        self.tools = [tool for tool in self._index.tools if tool.enabled]

    def findings(self, tool: ToolProfile) -> Iterator[Finding]:
        """The problems that make this tool hard to find or to select."""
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
        # A tool that is in the phrasebook is reported only if at least half of its examples fail.
        in_phrasebook = tool.id in self._index.products
        if lost and (not in_phrasebook or 2 * len(lost) >= len(tool.examples)):
            yield Finding(tool.id, "not_found", " | ".join(lost))

    def _first_five(self, query: str, scope: str) -> list[ToolProfile]:
        changes = {"max_tools": 5, "budget_tokens": sys.maxsize, "pinned": (), "scope": scope}
        members = {name: getattr(self._preferences, name) for name in Preferences.model_fields}
        request = parse(Request, members | changes | {"query": query[:_LONGEST_QUERY]})
        return [kept.tool for kept in select(request, self._index).filling.kept]


def template(tools: Iterable[ToolProfile]) -> str:
    """The text of an overrides file, with an empty list of examples for each tool."""
    entries = [
        f"  // {inert(shortened(tool.description, 300)) or 'No description.'}\n"
        f'  {to_json(tool.id)}: {{"examples": []}}'
        for tool in tools
    ]
    return _TEMPLATE_HEADING + "{\n" + ",\n".join(entries) + "\n}\n"


def _words(tool: ToolProfile) -> set[str]:
    return set(dict(vocabulary().content_words(f"{tool.name} {tool.description}")))
