"""Decide, first: how well does the best match answer the query, and does it want a tool at all?"""

import math
from collections.abc import Sequence

from mcp_router.core.language.chat import probability
from mcp_router.core.ranking.features import Reranked
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights

_LEAST_FIT = 0.01  # for its logarithm


def fit_of(results: Sequence[Reranked], steps: Sequence[Step], retriever: Retriever) -> float:
    """From 0 to 1, how well the best match answers these steps, by its words or by its meaning."""
    if not results:
        return 0.0
    weights = retriever.index.weights
    by_words = _fit_by_words(max([result.top_by_words for result in results]), steps, retriever)
    similarity = max([result.top_similarity for result in results])
    by_meaning = math.pow(similarity / weights.full_similarity, weights.similarity_power)
    return min(1.0, max(by_words, by_meaning))


def _fit_by_words(best: float, steps: Sequence[Step], retriever: Retriever) -> float:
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
    return max(outright, cover) / (1 + weights.by_chance * retriever.index.share_with_examples)


def need_of(wants: float, fit: float, weights: Weights) -> float:
    """How likely a person's message is to want a tool. `wants` is what its wording says."""
    by_fit = weights.chat_fit * math.log(max(fit, _LEAST_FIT))
    return probability(weights.chat_words * wants + by_fit + weights.chat_bias)
