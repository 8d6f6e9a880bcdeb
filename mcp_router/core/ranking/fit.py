"""Decide, first: how well does the best match answer the query, and does it want a tool at all?"""

import math
from collections.abc import Sequence

from mcp_router.core.language.chat import probability
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights

_LEAST_STRENGTH = 0.01  # for its logarithm


def strength_of(best: float, steps: Sequence[Step], retriever: Retriever) -> float:
    """1 or more if the best match is strong, or has nearly all that a short query says."""
    weights = retriever.index.weights
    count = salience = importance = 0.0
    for step in steps:
        for stem, term in step.terms.items():
            if term.origin != stem and term.origin in step.terms:
                continue  # what a phrase stands for is said once, by the phrase
            hits = retriever.hits[stem]
            count += term.weight
            salience += term.weight * hits.salience
            importance += term.weight * hits.importance
    if not importance:
        return 0.0
    outright = best / (salience / count) / weights.full_fit
    cover = best / importance / weights.full_cover
    return max(outright, cover)


def need_of(wants: float, strength: float, weights: Weights) -> float:
    """How likely a person's message is to want a tool. `wants` is what its wording says."""
    fit = weights.chat_fit * math.log(max(strength, _LEAST_STRENGTH))
    return probability(weights.chat_words * wants + fit + weights.chat_bias)
