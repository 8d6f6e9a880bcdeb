"""Retrieve: BM25F over the tools that compete."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core.language.words import stems
from mcp_router.core.ranking.expansion import Expansion, expansions
from mcp_router.core.ranking.postings import InvertedIndex, Postings

_CACHED_IMPACTS = 600_000  # about 64 MB


class Term(NamedTuple):
    """A stem's part in a step."""

    weight: float
    word: str
    """As the query has it."""
    origin: str
    """The stem of the query's own word that it stands for, or "" if it is the conversation's."""


class Hits(NamedTuple):
    """All that the catalog has for one stem of a query."""

    impacts: Postings
    best_expansions: dict[int, str]
    """For each of those tools, the expansion that gave it most."""
    expansions: dict[str, Expansion]
    in_names: list[tuple[str, float]]
    """The expansions that some tool has in its name, with their closeness."""
    closest: float
    """The closeness of its closest expansion, or 0."""
    salience: float
    importance: float


class Retriever:
    """An index less the tools that policy excludes, which then count for nothing, even in idf."""

    def __init__(self, index: InvertedIndex, excluded: Collection[int]) -> None:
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
        self.hits = Memo(self._hits_of, _CACHED_IMPACTS, lambda found: 50 + len(found.impacts))

    def retrieve(self, terms: Mapping[str, Term]) -> list[float]:
        """Each tool's BM25F for a step's terms."""
        scores = [0.0] * len(self.index.documents)
        for stem, term in terms.items():
            weight = term.weight
            for position, impact in self.hits[stem].impacts.items():
                scores[position] += weight * impact
        return scores

    def has(self, stem: str) -> bool:
        """Whether a competing tool has the stem."""
        return stem in self._postings

    def has_written(self, word: str) -> bool:
        """Whether a competing tool has the word in its own definition, and not only in examples."""
        documents = self.index.documents
        for stem in stems(word):
            if any(stem in documents[at].written for at in self._postings.get(stem, ())):
                return True
        return False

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

    def _hits_of(self, stem: str) -> Hits:
        weights, importances, postings = self.index.weights, self._importances, self._postings
        importance = importances[stem]
        found, in_names, strengths = {}, [], []
        for other, expansion in expansions(stem, postings, self.index).items():
            strength = expansion[0] * math.sqrt(importance * importances[other])
            # A faint likeness to a word of hundreds of tools is much work, and tells none apart.
            if other == stem or len(postings[other]) <= strength * weights.crowd:
                found[other] = expansion
                strengths.append((strength, other))
                if other in self.index.name_stems:
                    in_names.append((other, expansion[0]))
        impacts, best = self._impacts(sorted(strengths, reverse=True))
        closest = max(found.values())[0] if found else 0.0
        return Hits(impacts, best, found, in_names, closest, self.index.salience(stem), importance)

    def _impacts(self, strengths: list[tuple[float, str]]) -> tuple[Postings, dict[int, str]]:
        """Each tool's best gain, plus a share of its others, and the expansion that gave it."""
        further = self.index.weights.further
        impacts: Postings = {}
        gains: Postings = {}
        best: dict[int, str] = {}
        for strength, other in strengths:
            for position, frequency in self._postings[other].items():
                gain = strength * frequency
                if position not in gains:
                    impacts[position] = gains[position] = gain
                    best[position] = other
                elif gain <= gains[position]:
                    impacts[position] += further * gain
                else:
                    impacts[position] += gain - (1 - further) * gains[position]
                    gains[position] = gain
                    best[position] = other
        return impacts, best


def _without(postings: Postings, excluded: Collection[int]) -> Postings:
    return {at: frequency for at, frequency in postings.items() if at not in excluded}
