"""Retrieve: BM25F over the tools that compete."""

import math
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core.ranking.expansion import Expansion, expansions
from mcp_router.core.ranking.index import Index, Postings
from mcp_router.core.ranking.query import Step

_CACHED_IMPACTS = 1_000_000  # about 64 MB


class Lookup(NamedTuple):
    """All that the catalog has for one stem of a query."""

    impacts: Postings
    expansions: dict[str, Expansion]
    strengths: dict[str, float]
    """Each expansion's closeness, times the geometric mean of the two stems' importances.

    The strongest is first.
    """
    closest: float
    """The closeness of its closest expansion, or 0."""
    salience: float
    importance: float


class Retriever:
    """An index less the tools that policy excludes, which then count for nothing, even in idf."""

    def __init__(self, index: Index, excluded: Collection[int]) -> None:
        self.index = index
        self.excluded = excluded
        self.competing = [at for at in range(len(index.documents)) if at not in excluded]
        self._postings = index.postings
        if excluded:
            kept = ((stem, _without(all_, excluded)) for stem, all_ in index.postings.items())
            self._postings = {stem: postings for stem, postings in kept if postings}
        self._size = len(self.competing) + index.weights.unseen_tools
        self._greatest_idf = self._idf(1)
        self._importances = Memo(self._importance, _CACHED_IMPACTS // 10)
        self.lookups = Memo(self._look_up, _CACHED_IMPACTS, lambda found: 50 + len(found.impacts))

    def retrieve(self, step: Step) -> list[float]:
        """Each tool's BM25F for the step."""
        scores = [0.0] * len(self.index.documents)
        for stem, term in step.terms.items():
            weight = term.weight
            for position, impact in self.lookups[stem].impacts.items():
                scores[position] += weight * impact
        return scores

    def best_expansion(self, stem: str, position: int) -> str:
        """The expansion that gave a tool most of the stem's impact on it."""
        best, most = "", 0.0
        for other, strength in self.lookups[stem].strengths.items():
            if strength <= most:  # a frequency is under 1, so no weaker one can give more
                break
            if (gain := strength * self._postings[other].get(position, 0.0)) > most:
                best, most = other, gain
        return best

    def one_tool_has(self, stems: Sequence[str]) -> bool:
        """Whether the stems stand in a row in some field of a competing tool."""
        first, *rest = [self._postings.get(stem, {}) for stem in stems]
        documents = (self.index.documents[at] for at in set(first).intersection(*rest))
        fields = (
            field for d in documents for field in (d.name, d.tags, d.description, d.parameters)
        )
        return any(f" {' '.join(stems)} " in f" {' '.join(field)} " for field in fields)

    def _idf(self, tools: int) -> float:
        return math.log(1 + self._size / (tools + 0.5))

    def _importance(self, stem: str) -> float:
        idf = self._idf(len(self._postings.get(stem, ()))) / self._greatest_idf
        salience = self.index.saliences.get(stem) or self.index.salience(stem)
        return salience * math.pow(idf, self.index.weights.idf_power)

    def _look_up(self, stem: str) -> Lookup:
        weights, importances, postings = self.index.weights, self._importances, self._postings
        importance = importances[stem]
        found, strengths = {}, {}
        for other, expansion in expansions(stem, postings, self.index).items():
            strength = expansion[0] * math.sqrt(importance * importances[other])
            # A faint likeness to a word of hundreds of tools is much work, and tells none apart.
            if other == stem or len(postings[other]) <= strength * weights.crowd:
                found[other], strengths[other] = expansion, strength
        strengths = dict(sorted(strengths.items(), key=itemgetter(1), reverse=True))
        best: Postings = {}
        further: Postings = {}
        for other, strength in strengths.items():
            for position, frequency in postings[other].items():
                gain = strength * frequency
                if position not in best:
                    best[position] = gain
                    continue
                if gain > best[position]:
                    best[position], gain = gain, best[position]
                further[position] = further.get(position, 0.0) + gain
        for position, gains in further.items():
            best[position] += weights.further * gains
        closest = max(found.values())[0] if found else 0.0
        return Lookup(best, found, strengths, closest, self.index.salience(stem), importance)


def _without(postings: Postings, excluded: Collection[int]) -> Postings:
    return {at: frequency for at, frequency in postings.items() if at not in excluded}
