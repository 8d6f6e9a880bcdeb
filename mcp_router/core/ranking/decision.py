"""Decide: from each step's matches to one order of tools, with a relevance for each."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcp_router.core.ranking.features import Reranked
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights

_DIGITS = 4


class Ranked(NamedTuple):
    """A tool's place: its score is share × turn × fit × named + bonus."""

    score: float
    position: int
    relevance: float
    leads: bool
    step: Reranked | None
    """The step that it answers best."""
    share: float
    turn: float
    named: float
    bonus: float


def fit_of(best: float, steps: Sequence[Step], retriever: Retriever, similarity: float) -> float:
    """From 0 to 1: the best match is strong, or has nearly all that a short query says."""
    weights, lookups = retriever.index.weights, retriever.lookups
    count = salience = importance = familiar = 0.0
    for step in steps:
        closest: dict[str, float] = {}
        for stem, term in step.terms.items():
            origin = term.origin if term.origin in step.terms else stem
            closest[origin] = max(closest.get(origin, 0.0), lookups[stem].closest)
        for stem, closeness in closest.items():
            weight, lookup = step.terms[stem].weight, lookups[stem]
            count += weight
            salience += weight * lookup.salience
            importance += weight * lookup.importance
            familiar += weight * lookup.importance * closeness
    # Words that the catalog has nothing for are a sign that the task is foreign to it.
    familiarity = max(familiar / importance, min(1.0, similarity / weights.full_similarity))
    strength = best / (salience / count) / weights.full_fit
    cover = best / importance / weights.full_cover
    return min(1.0, max(strength * math.pow(familiarity, weights.familiarity_power), cover))


def least_share(floor: float, fit: float, weights: Weights) -> float:
    """The share under which a tool's relevance cannot reach the floor, even by rounding."""
    floor = max(0.0, floor - 10**-_DIGITS)
    is_reached = math.pow(fit, weights.fit_power) >= floor
    return math.pow(floor, 1 / weights.share_power) if is_reached else math.inf


def in_order(
    steps: Sequence[Reranked],
    fit: float,
    named: Collection[int],
    also: Collection[int],
    least: float,
    weights: Weights,
) -> list[Ranked]:
    """The tools whose share is at least `least`, the named ones and `also`, best first."""
    confidence = math.pow(fit, weights.fit_power)
    best = max([step.top for step in steps], default=0.0)
    wanted = [*named, *also]
    shares: dict[int, tuple[float, Reranked | None]] = dict.fromkeys(wanted, (0.0, None))
    leaders: dict[int, float] = {}
    for step in steps:
        # What follows "then" is a request of its own, unless it matches much worse than the rest.
        rival = max([other.top for other in steps if other.step.stage == step.step.stage])
        claim = math.sqrt(step.top / max(rival, best * weights.major_step))
        scale = claim / step.top
        for at in step.reaching(least / scale) + wanted:
            share = scale * step.matches.get(at, step.bm25[at])
            if share > (shares[at][0] if at in shares else 0.0):
                shares[at] = share, step
        if step.top >= best * weights.minor_step:
            turn = claim * weights.later**step.step.stage
            leaders[step.leader] = max(turn, leaders.get(step.leader, 0.0))
    # Each step gets its best tool before any gets a second.
    behind = min(leaders.values(), default=1.0) * (weights.later if len(leaders) > 1 else 1)
    unnamed = weights.named * weights.later if named else 1.0
    ranked = []
    for at, (share, source) in shares.items():
        turn = leaders[at] / share if at in leaders else behind
        bonus, rest = (weights.named, 1 - weights.named) if at in named else (0.0, unnamed)
        score = round(share * turn * fit * rest + bonus, _DIGITS)
        relevance = 1.0 if bonus else round(min(confidence, share**weights.share_power), _DIGITS)
        ranked.append(Ranked(score, at, relevance, at in leaders, source, share, turn, rest, bonus))
    return sorted(ranked, key=lambda each: (-each.score, each.position))
