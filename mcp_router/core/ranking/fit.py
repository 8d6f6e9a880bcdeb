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
    weights, hits = retriever.index.weights, retriever.hits
    count = salience = importance = familiar = 0.0
    for step in steps:
        closest: dict[str, float] = {}
        for stem, term in step.terms.items():
            # What a phrase stands for is said once, by the phrase.
            origin = term.origin if term.origin in step.terms else stem
            closest[origin] = max(closest.get(origin, 0.0), hits[stem].closest)
        for stem, closeness in closest.items():
            weight, found = step.terms[stem].weight, hits[stem]
            count += weight
            salience += weight * found.salience
            importance += weight * found.importance
            familiar += weight * found.importance * closeness
    if not importance:
        return 0.0
    # Words that the catalog has nothing for are a sign that the task is foreign to it.
    familiarity = math.pow(familiar / importance, weights.familiarity_power)
    outright = familiarity * best / (salience / count) / weights.full_fit
    cover = best / importance / weights.full_cover
    return max(outright, cover)


def need_of(wants: float, strength: float, weights: Weights) -> float:
    """How likely a person's message is to want a tool. `wants` is what its wording says."""
    fit = weights.chat_fit * math.log(max(strength, _LEAST_STRENGTH))
    return probability(weights.chat_words * wants + fit + weights.chat_bias)
