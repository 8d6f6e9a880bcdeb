"""Example requests for the tools of popular servers, and recognising those tools.

The phrasebook has a *page* for each server, with a *line* of examples for each tool.

Users call a server anything, frameworks put prefixes on names, and servers change. So a tool is
looked up by its name without any prefix, and gets a line's examples only on evidence that the line
is for the same tool. Three kinds of evidence, each from 0 to 1, are added up:

- siblings: the other tools of its server are on the page too;
- product: its server's name, its prefix or its description names the page's product;
- agreement: the page has the words of the tool's description.

A name that is one English word, such as `search`, needs more than one kind.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from mcp_router.core.language.related import related_words
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import stem
from mcp_router.core.phrasebook.pages import Page, pages
from mcp_router.core.profile import ToolProfile

_WORD = re.compile("[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
_SEPARATORS = str.maketrans("", "", "_.-")
_OPENING = 200  # the characters that are read of a name or a description
_ENOUGH_SIBLINGS = 3
_ENOUGH_WORDS = 4.0  # the total salience of shared words that full agreement needs
_NEEDED = 1.0  # the evidence that a tool needs to get a line
_NEEDED_BY_A_GENERIC_NAME = 1.4


class Line(NamedTuple):
    """A tool of the phrasebook."""

    page: Page
    tool: str


def recognised(tools: Sequence[ToolProfile]) -> list[Line | None]:
    """Each tool's line, or None for a tool that the phrasebook does not know."""
    lookups = [_look_up(tool.name) for tool in tools]
    sizes = Counter(tool.server for tool in tools)
    families: dict[tuple[str, str, Page], set[str]] = defaultdict(set)
    for tool, found in zip(tools, lookups, strict=True):
        for line, prefix, _ in found:
            families[tool.server, prefix, line.page].add(line.tool)

    def line_of(tool: ToolProfile, found: list[tuple[Line, str, str]]) -> Line | None:
        weighed = []
        for line, prefix, name in found:
            shared = len(families[tool.server, prefix, line.page])
            size = len(line.page.tools)
            evidence = _siblings(shared, size, sizes[tool.server])
            evidence += _product(tool, prefix, name, line.page)
            # Where a server has several pages, the page that overlaps most with it is tried first.
            likeness = shared * shared / (size * sizes[tool.server])
            if not tool.server and len(found) > 1:  # tools without a server need not be siblings
                likeness = _agreement(tool, line.page)
            is_generic = " " not in name and related_words().is_english(stem(name))
            needed = _NEEDED_BY_A_GENERIC_NAME if is_generic else _NEEDED
            weighed.append((evidence + likeness, needed - evidence, line))
        for _, lacking, line in sorted(weighed, key=lambda each: -each[0]):
            if lacking <= 0 or (lacking <= 1 and lacking <= _agreement(tool, line.page)):
                return line
        return None

    return list(map(line_of, tools, lookups))


def purpose(tool_names: Iterable[str], server: str = "") -> str:
    """What a known server is for, or "". Without tool names, `server` must be a page's name."""
    tools = [ToolProfile(id=name, server=server) for name in tool_names if name.strip()]
    found = Counter(line.page for line in recognised(tools) if line)
    if not tools:
        found.update(page for page in pages() if page.name == server.lower())
    return next((f"{page.product}: {page.purpose}" for page, _ in found.most_common(1)), "")


@cache
def pages_by_product() -> dict[str, Page]:
    """Each product's longest page, by the product's name in lower case."""
    by_length = sorted(pages(), key=lambda page: len(page.tools))
    return {page.product.lower(): page for page in by_length}


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-_OPENING:])]


@cache
def _names() -> dict[str, list[tuple[Page, str]]]:
    """Every page's tools, by their names without case, separators or the server's prefix.

    This runs at every start, so each page's names are normalized together, in one string.
    """
    found = defaultdict(list)
    for page in pages():
        prefix = page.name.partition("-")[0]
        spellings = "\n".join(page.tools).lower().translate(_SEPARATORS).split("\n")
        for tool, letters in zip(page.tools, spellings, strict=True):
            if letters.startswith(prefix) and letters != prefix and _words(tool)[0] == prefix:
                letters = letters.removeprefix(prefix)
            found[letters].append((page, tool))
    return dict(found)


def _look_up(name: str) -> list[tuple[Line, str, str]]:
    """Each line whose tool's name ends `name`, with the words before that ending and in it."""
    words, known = _words(name), _names()
    return [
        (Line(*line), " ".join(words[:cut]), " ".join(words[cut:]))
        for cut in range(len(words))
        for line in known.get("".join(words[cut:]), ())
    ]


def _siblings(shared: int, on_page: int, on_server: int) -> float:
    """The evidence from siblings: 1 if a few shared names are half of the page or the server."""
    if on_page == 1:  # the only sign is then that the server has just one tool too
        return 0.5 if on_server == 1 else 0.0
    share = min(1.0, 2 * shared / min(on_page, on_server))
    return min(1.0, (shared - 1) / min(_ENOUGH_SIBLINGS, on_page - 1)) * share * share


def _product(tool: ToolProfile, prefix: str, name: str, page: Page) -> float:
    """The share of the product's words that are in the tool's server, prefix or description.

    Words of the tool's own name are not counted, since a time tool says "time" on any server.
    """
    said = set(re.findall("[a-z0-9]+", tool.description[:_OPENING].lower())) - set(name.split())
    said.update(re.findall("[a-z0-9]+", f"{tool.server} {prefix}".lower()))
    product = re.findall("[a-z0-9]+", page.product.lower())
    return 1.0 if "".join(product) in said else len(said.intersection(product)) / len(product)


def _agreement(tool: ToolProfile, page: Page) -> float:
    """The share of the description's words, besides the name's, that the page has too."""
    words = vocabulary().content_words
    table = related_words()
    added = dict(words(tool.description[:_OPENING])).keys() - dict(words(tool.name)).keys()
    saliences = {each: table.salience(each) or 1.0 for each in sorted(added)}
    shared = sum(salience for each, salience in saliences.items() if each in page.stems)
    return shared / max(_ENOUGH_WORDS, sum(saliences.values()))
