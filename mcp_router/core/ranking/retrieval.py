"""The ranking's second stage, retrieval: BM25F over the tools that policy lets compete.

A query's term q matches a tool t through its *expansions* e. These are q itself and the catalog's
words that q may stand for, each with a *closeness* from 0 to 1 (see `expansion.py`).

    f(e, t)          = the sum over t's fields of the field's weight × min(e's count, most_repeats)
    frequency(e, t)  = f / (f + saturation)
    idf(n)           = ln(1 + (competing tools + unseen_tools) / (n + 0.5))
    importance(e)    = salience(e) × (idf(competing tools that have e) / idf(1)) ^ idf_power
    strength(q, e)   = closeness(q, e) × √(importance(q) × importance(e))
    gain(q, e, t)    = strength(q, e) × frequency(e, t)
    impact(q, t)     = the best gain of q's expansions + further × the sum of their other gains
    bm25(step, t)    = the sum over the step's terms of weight(q) × impact(q, t)

The constants are fields of `Weights`. The weight of the description, and that of the parameters, is
1 / (1 - length_norm + length_norm × the field's words / usual_length). The other fields have fixed
weights. *Salience* is how informative a word is in any catalog. An expansion other than q itself is
skipped if more than crowd × strength(q, e) tools have it.

`postings.py` computes the first two lines when a catalog is indexed. This module computes the rest.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core.language.words import stems
from mcp_router.core.ranking.expansion import Expansion, expansions
from mcp_router.core.ranking.postings import InvertedIndex, Postings

_CACHED_IMPACTS = 600_000  # about 64 MB


class Term(NamedTuple):
    """A stem that a step searches for, with its weight and its source."""

    weight: float
    word: str
    """The word as the query spells it."""
    origin: str
    """The stem of the query's word that led to this term, or "" if the term is from the history."""


class Hits(NamedTuple):
    """All that the catalog has for one stem of a query."""

    impacts: Postings
    best_expansions: dict[int, str]
    """For each tool in `impacts`, the expansion with the greatest gain."""
    expansions: dict[str, Expansion]
    in_names: list[tuple[str, float]]
    """The expansions that some tool has in its name, with their closeness."""
    closest: float
    """The greatest closeness among the expansions, or 0 if there are none."""
    salience: float
    importance: float


class Retriever:
    """Scores the tools that one policy allows. Excluded tools are not even counted in idf."""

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
        """Whether the stems are consecutive in some field of a competing tool."""
        first, *rest = [self._postings.get(stem, {}) for stem in stems]
        documents = (self.index.documents[at] for at in set(first).intersection(*rest))
        phrase = f" {' '.join(stems)} "
        for document in documents:
            for field in (document.name, document.tags, document.description, document.parameters):
                if phrase in f" {' '.join(field)} ":
                    return True
        return False

    def _idf(self, tools: int) -> float:
        return math.log(1 + self._size / (tools + 0.5))

    def _importance(self, stem: str) -> float:
        idf = self._idf(len(self._postings.get(stem, ()))) / self._greatest_idf
        salience = self.index.saliences.get(stem) or self.index.salience(stem)
        return salience * math.pow(idf, self.index.weights.idf_power)

    def _hits_of(self, stem: str) -> Hits:
        weights = self.index.weights
        importances = self._importances
        postings = self._postings
        importance = importances[stem]
        found = {}
        in_names = []
        strengths = []
        for other, expansion in expansions(stem, postings, self.index).items():
            strength = expansion[0] * math.sqrt(importance * importances[other])
            # A weak expansion that hundreds of tools have is slow to score, and separates none.
            if other == stem or len(postings[other]) <= strength * weights.crowd:
                found[other] = expansion
                strengths.append((strength, other))
                if other in self.index.name_stems:
                    in_names.append((other, expansion[0]))
        impacts, best = self._impacts(sorted(strengths, reverse=True))
        closest = max(found.values())[0] if found else 0.0
        return Hits(impacts, best, found, in_names, closest, self.index.salience(stem), importance)

    def _impacts(self, strengths: list[tuple[float, str]]) -> tuple[Postings, dict[int, str]]:
        """Each tool's impact for one term, and the expansion that gave the tool its best gain."""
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
