"""The stages of the ranking, in order, for one query."""

from collections.abc import Collection, Sequence

from mcp_router.core import evidence
from mcp_router.core.call import Call
from mcp_router.core.embeddings import Embeddings, EmbedFn
from mcp_router.core.index import Index
from mcp_router.core.names import Names
from mcp_router.core.order import Match, in_order
from mcp_router.core.profile import ToolProfile
from mcp_router.core.query import read_query
from mcp_router.core.scoring import score


class Ranker:
    """All that is computed once for a catalog."""

    def __init__(self, tools: Sequence[ToolProfile], embed_fn: EmbedFn | None) -> None:
        self.index = Index(tools)
        self.names = Names(tools)
        self.embeddings = Embeddings(tools, embed_fn) if embed_fn is not None and tools else None


class Ranking:
    """One query against the tools that policy lets compete."""

    def __init__(self, ranker: Ranker, call: Call, excluded: Collection[int]) -> None:
        self._index = ranker.index
        self._excluded = excluded
        self._steps = read_query(call)
        called = ranker.names.called(call.query)
        self._named = {at: word for at, word in called.items() if at not in excluded}
        self.notes: list[str] = []
        """What the answer should say about how it was ranked."""
        self._scores = score(self._steps, self._index, excluded, self._similarities(ranker))

    def matches(self, floor: float) -> list[Match]:
        return in_order(self._scores, self._named, self._index, floor, self._excluded)

    def matched(self, position: int) -> dict[str, str]:
        words = evidence.matched(self._steps, self._index, position)
        if not words and position in self._named:  # a name made of stopwords
            return {self._named[position]: self._index.tools[position].name}
        return words

    def unmatched(self) -> list[str]:
        return evidence.unmatched(self._steps, self._index, self._excluded)

    def _similarities(self, ranker: Ranker) -> list[list[float]]:
        if ranker.embeddings is None or not self._steps:
            return []
        try:
            return ranker.embeddings.similarities([step.text for step in self._steps])
        except Exception as error:  # the caller's function may fail in any way
            # Only the type: the message of a failed request may hold a key.
            self.notes.append(f"lexical_only:embed_fn failed ({type(error).__name__})")
            return []
