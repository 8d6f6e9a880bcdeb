"""Look-ups: a tool that requires `channel_id` is of no use without the one that lists channels."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from mcp_router.core.language.sentences import Chunk
from mcp_router.core.language.words import stems
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.jobs import LISTS, SEARCHES, finds_things
from mcp_router.schema.structure import required_by

_ID = frozenset(stems("id ids gid uuid sid"))
_FILLERS = frozenset(stems("get post api all mcp tool v1 v2 v3"))
_SHORTEST_ID = 6


class _Finder(NamedTuple):
    """A tool that searches or lists, and so may find an id."""

    position: int
    things: frozenset[str]
    """The stems of what the tool finds, according to its name. A general search has none."""
    needs: list[frozenset[str]]
    lists: bool


class LookUps:
    """A catalog's search and list tools, by server. Each server is analysed on first use."""

    def __init__(self, tools: Sequence[ToolProfile], documents: Sequence[Document]) -> None:
        self._tools = tools
        self._documents = documents
        self._servers: dict[str, list[int]] = defaultdict(list)
        for position, tool in enumerate(tools):
            self._servers[tool.server].append(position)
        self._finders: dict[str, list[_Finder]] = {}
        self._found: dict[int, list[int]] = {}

    def needed_by(self, position: int, chunks: list[Chunk], excluded: Container[int]) -> int | None:
        """The tool that finds an id for the tool at `position`, unless the message has an id."""
        if position not in self._found:
            self._found[position] = self._find(position)
        for finder in self._found[position]:
            if finder not in excluded:
                return None if any(map(_is_id, chunks)) else finder
        return None

    def _find(self, position: int) -> list[int]:
        """The tools that could find an id which the tool at `position` requires, best first."""
        ranked = []
        for order, thing in enumerate(self._ids_required_by(position)):
            for finder in self._finders_of(self._tools[position].server):
                if finder.position == position or thing in finder.needs:
                    continue
                if finder.things & thing or not (finder.things or finder.lists):
                    unshared = len(finder.things ^ thing)
                    sort_key = not finder.things, len(finder.needs), unshared, order, finder.lists
                    ranked.append((sort_key, finder.position))
        return [finder for _, finder in sorted(ranked)]

    def _finders_of(self, server: str) -> list[_Finder]:
        if server not in self._finders:
            finders = []
            for position in self._servers[server]:
                document = self._documents[position]
                if finds_things(document.name):
                    needs = self._ids_required_by(position)
                    lists = SEARCHES.isdisjoint(document.name)
                    finders.append(_Finder(position, self._nouns(position), needs, lists))
            self._finders[server] = finders
        return self._finders[server]

    def _ids_required_by(self, position: int) -> list[frozenset[str]]:
        """For each required id, the stems of what it identifies: "channel" for `channel_id`.

        A bare `id` identifies whatever the tool's name is about.
        """
        schema = self._tools[position].input_schema
        things = []
        for name in required_by(schema, schema):
            words = stems(name)
            if words and words[-1] in _ID:
                things.append(frozenset(words[:-1]) or self._nouns(position))
        return things

    def _nouns(self, position: int) -> frozenset[str]:
        document = self._documents[position]
        return frozenset(document.name).difference(SEARCHES, LISTS, _FILLERS, document.server)


def _is_id(chunk: Chunk) -> bool:
    if chunk.kind:
        return chunk.kind in ("issue", "url")
    return len(chunk.bare) >= _SHORTEST_ID and sum(map(str.isdigit, chunk.bare)) >= 2
