"""Retrieve: BM25F over the tools that compete."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core.ranking.expansion import Relation, expansions
from mcp_router.core.ranking.index import Index, Postings
from mcp_router.core.ranking.query import Step

_CACHED_IMPACTS = 1_000_000  # about 64 MB


class Expansion(NamedTuple):
    strength: float
    """Its closeness, times the geometric mean of the two stems' importances."""
    stem: str
    closeness: float
    relation: Relation


class Lookup(NamedTuple):
    """All that the catalog has for one stem of a query."""

    impacts: Postings
    expansions: list[Expansion]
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

    def best_expansion(self, stem: str, position: int) -> Expansion:
        """The expansion that gave a tool most of the stem's impact on it."""
        postings = self._postings
        return max(
            [each for each in self.lookups[stem].expansions if position in postings[each.stem]],
            key=lambda each: each.strength * postings[each.stem][position],
        )

    def one_tool_has(self, stems: Iterable[str]) -> bool:
        first, *rest = [self._postings.get(stem, {}) for stem in stems]
        return bool(set(first).intersection(*rest))

    def _idf(self, tools: int) -> float:
        return math.log(1 + self._size / (tools + 0.5))

    def _importance(self, stem: str) -> float:
        idf = self._idf(len(self._postings.get(stem, ()))) / self._greatest_idf
        salience = self.index.saliences.get(stem) or self.index.salience(stem)
        return salience * math.pow(idf, self.index.weights.idf_power)

    def _look_up(self, stem: str) -> Lookup:
        weights, importances = self.index.weights, self._importances
        importance, further = importances[stem], weights.further
        found = []
        best: Postings = {}
        rest: Postings = {}
        for other, (closeness, relation) in expansions(stem, self._postings, self.index).items():
            strength = closeness * math.sqrt(importance * importances[other])
            postings = self._postings[other]
            # A faint likeness to a word of hundreds of tools is much work, and tells none apart.
            if other != stem and len(postings) > strength * weights.crowd:
                continue
            found.append(Expansion(strength, other, closeness, relation))
            for position, frequency in postings.items():
                if position not in best:
                    best[position] = strength * frequency
                    continue
                lesser = strength * frequency
                if lesser > best[position]:
                    best[position], lesser = lesser, best[position]
                rest[position] = rest.get(position, 0.0) + lesser
        for position, lesser in rest.items():
            best[position] += further * lesser
        closest = max([each.closeness for each in found], default=0.0)
        return Lookup(best, found, closest, self.index.salience(stem), importance)


def _without(postings: Postings, excluded: Collection[int]) -> Postings:
    return {at: frequency for at, frequency in postings.items() if at not in excluded}
