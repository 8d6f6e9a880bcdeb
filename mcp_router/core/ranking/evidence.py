"""The evidence for a ranking: which of the query's words matched a tool, and which matched none."""

from collections.abc import Iterable
from typing import NamedTuple

from mcp_router.core.ranking.expansion import Relation
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever

LONGEST_WORD = 60
_MOST_MATCHED = 24
_CLOSE_ENOUGH_TO_SHOW = 0.15  # weaker expansions would crowd out the words that matter


class Evidence(NamedTuple):
    """What one term gave one tool."""

    word: str
    met: str
    """The tool's word that matched, as the tool spells it."""
    closeness: float
    relation: Relation
    in_example: bool
    from_history: bool
    points: float


def evidence_for(position: int, steps: Iterable[Step], retriever: Retriever) -> list[Evidence]:
    """What each term of the steps gave the tool."""
    document = retriever.index.documents[position]
    found = []
    for step in steps:
        for stem, term in step.terms.items():
            hits = retriever.hits[stem]
            if position not in hits.impacts:
                continue
            best = hits.best_expansions[position]
            closeness, relation = hits.expansions[best]
            in_example = best not in document.written
            met = document.written_in_examples[best] if in_example else document.written[best]
            points = term.weight * hits.impacts[position]
            found.append(
                Evidence(term.word, met, closeness, relation, in_example, not term.origin, points)
            )
    return found


def matched_words(position: int, steps: Iterable[Step], retriever: Retriever) -> dict[str, str]:
    """The query's words, each with the tool's word that matched it best."""
    pairs: dict[str, str] = {}
    for each in evidence_for(position, steps, retriever):
        if each.closeness >= _CLOSE_ENOUGH_TO_SHOW and len(pairs) < _MOST_MATCHED:
            met = each.met[:LONGEST_WORD]
            if each.in_example:
                met += " (example)"
            pairs.setdefault(each.word[:LONGEST_WORD], met)
    return pairs


def unmatched_words(steps: Iterable[Step], retriever: Retriever) -> list[str]:
    """The query's own words that no competing tool has, or has a close word for."""
    is_met: dict[str, bool] = {}
    for step in steps:
        for stem, term in step.terms.items():
            is_close = retriever.hits[stem].closest >= retriever.index.weights.broader
            is_met[term.word] = is_met.get(term.word) or is_close or not term.origin
    return [word for word, met in is_met.items() if not met]
