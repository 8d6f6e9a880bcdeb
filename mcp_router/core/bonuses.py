"""What sets apart the few tools that lead a step, beyond the sum of their matching words."""

from collections.abc import Container

from mcp_router.core import weights
from mcp_router.core.index import Index
from mcp_router.core.query import Step

_MOST_PAIRS = 2


def add_bonuses(scores: dict[int, float], step: Step, said: Container[str], index: Index) -> None:
    """Multiply each score by its tool's bonuses. `said` holds the stems of the step's context."""
    covered = _covered(step, index)
    for position in scores:
        document = index.documents[position]
        factor = 1.0
        for stem, share in index.gists[position].items():
            if stem in covered:
                factor += share * covered[stem]
        if shared_pairs := step.pairs & document.pairs:
            factor *= 1 + weights.WORD_PAIR * min(_MOST_PAIRS, len(shared_pairs))
        if document.server and document.server[0] in said:
            factor *= 1 + weights.SERVER_NAMED
        if step.intent == "ask" and document.reads:
            factor *= 1 + weights.QUESTION_READS
        elif step.intent == "read" and document.reads:
            factor *= 1 + weights.ORDER_READS
        elif step.intent == "write" and not document.reads:
            factor *= 1 + weights.ORDER_WRITES
        scores[position] *= factor


def _covered(step: Step, index: Index) -> dict[str, float]:
    """The catalog's stems that the step meets, and how strongly."""
    covered: dict[str, float] = {}
    for stem, count in step.counts.items():
        for met, closeness in index.meetings[stem].met:
            strength = closeness * count
            if met not in covered or strength > covered[met]:
                covered[met] = strength
    return covered
