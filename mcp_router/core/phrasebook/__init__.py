"""Example requests for the tools of popular servers, and recognising those tools.

Users call a server anything, frameworks put prefixes on names, and servers change. So a tool is
recognised by its name, with any prefix cut, and then only if there is evidence that it is the same
tool. There are three kinds, each from 0 to 1:

- siblings: the other tools of its server are on the page too;
- product: its server's name, its prefix or its description names the page's product;
- words: the page talks of what its description does.

A name of one word, such as `search`, needs more evidence than `create_pull_request` does.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from mcp_router.core.language.related import related_words
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.phrasebook.pages import Page, pages
from mcp_router.core.profile import ToolProfile

_WORD = re.compile("[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
_LONGEST_NAME = 200
_OPENING = 200  # characters of a description
_ENOUGH_SIBLINGS = 3
_ENOUGH_WORDS = 4.0  # in salience
_NEEDED, _NEEDED_BY_ONE_WORD = 1.0, 1.4


class Line(NamedTuple):
    """A tool of the phrasebook."""

    page: Page
    tool: str


class _Sighting(NamedTuple):
    """A line whose name a tool has, behind `prefix`."""

    line: Line
    prefix: str
    is_one_word: bool


def recognised(tools: Sequence[ToolProfile]) -> list[Line | None]:
    """Each tool's line, or None for a tool that the phrasebook does not know."""
    sightings = [_sightings(tool.name) for tool in tools]
    sizes = Counter(tool.server for tool in tools)
    seen: dict[tuple[str, str, Page], set[str]] = defaultdict(set)
    for tool, found in zip(tools, sightings, strict=True):
        for line, prefix, _ in found:
            seen[tool.server, prefix, line.page].add(line.tool)

    def margin(tool: ToolProfile, sighting: _Sighting) -> float:
        (page, _), prefix, is_one_word = sighting
        others = len(seen[tool.server, prefix, page]) - 1
        possible = min(len(page.tools), sizes[tool.server]) - 1
        siblings = others and min(1.0, others / _ENOUGH_SIBLINGS) * min(1.0, 2 * others / possible)
        if not tool.server and not prefix:  # they may be any server's
            siblings /= 2
        said = {*_words(f"{tool.server} {tool.name}"), *_words(tool.description[:_OPENING])}
        said.update(re.findall("[a-z0-9]+", f"{tool.server} {tool.description[:_OPENING]}".lower()))
        product = not said.isdisjoint(_product_words(page))
        evidence = siblings + product + _agreement(tool, page)
        needed = _NEEDED_BY_ONE_WORD if is_one_word else _NEEDED
        # Between versions of one server, the page that is most nearly whole wins.
        return evidence - needed + 0.1 * (others + 1) / len(page.tools)

    lines: list[Line | None] = []
    for tool, found in zip(tools, sightings, strict=True):
        margins = [margin(tool, sighting) for sighting in found]
        is_known = max(margins, default=-1.0) >= 0
        lines.append(found[margins.index(max(margins))].line if is_known else None)
    return lines


def purpose(tool_names: Iterable[str], server: str = "") -> str:
    """What a known server is for, or "". With no tools to go by, its name must be a page's."""
    tools = [ToolProfile(id=name, server=server or "?") for name in tool_names if name.strip()]
    found = Counter(line.page for line in recognised(tools) if line)
    if not tools:
        found.update(page for page in pages() if page.name == server.lower())
    return next((f"{page.product}: {page.purpose}" for page, _ in found.most_common(1)), "")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-_LONGEST_NAME * 2 :])]


@cache
def _product_words(page: Page) -> frozenset[str]:
    return frozenset([*page.product.lower().split(), page.product.lower().replace(" ", "")])


@cache
def _lines_by_name() -> dict[str, list[tuple[Line, bool]]]:
    """By the name's letters, less the product's name if it opens with that."""
    lines = defaultdict(list)
    for page in pages():
        for tool in page.tools:
            words = _words(tool)
            if len(words) > 1 and words[0] in _product_words(page) and words[0] == page.name:
                del words[0]
            lines["".join(words)].append((Line(page, tool), len(words) == 1))
    return dict(lines)


def _sightings(name: str) -> list[_Sighting]:
    words, known = _words(name), _lines_by_name()
    return [
        _Sighting(line, " ".join(words[:cut]), is_one_word)
        for cut in range(len(words))
        for line, is_one_word in known.get("".join(words[cut:]), ())
    ]


def _agreement(tool: ToolProfile, page: Page) -> float:
    """How much of what the description adds to the name the page has too."""
    words, table = vocabulary().content_words, related_words()
    added = dict(words(tool.description[:_OPENING])).keys() - dict(words(tool.name)).keys()
    saliences = {stem: table.salience(stem) or 1.0 for stem in sorted(added)}
    shared = sum(salience for stem, salience in saliences.items() if stem in page.stems)
    return shared / max(_ENOUGH_WORDS, sum(saliences.values()))
