"""The phrasebook's files: a page for each server, and on it a line for each tool.

# Product: what the server is for
tool_name: an example | another | a third | a need that implies the tool | another need
"""

from functools import cache, cached_property
from pathlib import Path

from mcp_router.core.language.vocabulary import vocabulary

FOLDER = Path(__file__).parent / "servers"


class Page:
    def __init__(self, name: str, text: str) -> None:
        heading, *lines = text.splitlines()
        self.name = name
        self.product, _, self.purpose = heading.removeprefix("# ").partition(": ")
        self._lines = dict(line.split(": ", 1) for line in lines)
        self.tools = self._lines.keys()

    def examples(self, tool: str) -> list[str]:
        return self._lines[tool].split(" | ")

    @cached_property
    def stems(self) -> frozenset[str]:
        """All that the page talks of."""
        text = " ".join([self.product, self.purpose, *self._lines, *self._lines.values()])
        return frozenset(stem for stem, _ in vocabulary().content_words(text))


@cache
def pages() -> list[Page]:
    files = sorted(FOLDER.glob("*.txt"))
    return [Page(file.stem, file.read_text(encoding="utf-8")) for file in files]
