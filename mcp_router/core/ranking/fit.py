"""Two judgements of a whole query, from which `decision.py` computes scores and relevances.

The *fit* is how well the best match answers the query. The *need* is the probability that a
person's message wants a tool at all.
"""

import math
from collections.abc import Sequence

from mcp_router.core.language.chat import probability
from mcp_router.core.ranking.features import Reranked
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights

_LEAST_FIT = 0.01  # the logarithm of the fit must be finite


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
            # A phrase and the terms that it stands for are counted once, under the phrase's stem.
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
    # Words that match nothing in the catalog are a sign that no tool does the task.
    familiarity = math.pow(familiar / importance, weights.familiarity_power)
    outright = familiarity * best / (salience / count) / weights.full_fit
    cover = best / importance / weights.full_cover
    return max(outright, cover) / (1 + weights.by_chance * retriever.index.share_with_examples)


def need_of(wants: float, fit: float, weights: Weights) -> float:
    """The probability that a message wants a tool. `wants` is the log-odds from its wording."""
    by_fit = weights.chat_fit * math.log(max(fit, _LEAST_FIT))
    return probability(weights.chat_words * wants + by_fit + weights.chat_bias)
