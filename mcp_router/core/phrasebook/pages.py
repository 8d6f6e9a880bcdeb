"""The phrasebook's files: a page for each server, and on it a line for each tool.

# Product: what the server is for
tool_name: an example | another | a third | a need that implies the tool | another need
"""

import re
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path

from mcp_router.core.language.vocabulary import vocabulary

FOLDER = Path(__file__).parent / "servers"

_NAME = re.compile("\n([^:\n]+): ")


class Page:
    """One server's file in the phrasebook."""

    def __init__(self, name: str, text: str) -> None:
        heading, _, self._body = text.partition("\n")
        self.name = name
        self.product, _, self.purpose = heading.removeprefix("# ").partition(": ")
        self.tools: list[str] = _NAME.findall(text)

    def examples(self, tool: str) -> list[str]:
        """The example requests for one of the page's tools."""
        return self._lines[tool].split(" | ")

    @cached_property
    def _lines(self) -> dict[str, str]:
        return dict(line.split(": ", 1) for line in self._body.splitlines())

    @cached_property
    def name_stems(self) -> frozenset[str]:
        """The stems in the names of the page's tools."""
        return frozenset(stem for stem, _ in vocabulary().content_words(" ".join(self.tools)))

    @cached_property
    def stems(self) -> frozenset[str]:
        """The stems of the whole page."""
        text = " ".join([self.product, self.purpose, self._body])
        return frozenset(stem for stem, _ in vocabulary().content_words(text))


@cache
def pages() -> list[Page]:
    """Every page, in the order of the files' names. They are read on first use."""
    files = sorted(FOLDER.iterdir(), key=attrgetter("name"))
    return [
        Page(file.stem, file.read_text(encoding="ascii")) for file in files if file.suffix == ".txt"
    ]
