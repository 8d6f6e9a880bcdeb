"""Decide: from each step's matches to one order of tools, with a relevance for each."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.features import Reranked
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights

_DIGITS = 4


class Ranked(NamedTuple):
    """A tool's place, and the factors that turned its match into its score."""

    position: int
    score: float
    relevance: float
    step: Reranked | None
    """The step that it answers best."""
    factors: tuple[float, float, float, float, float]
    """As named in `FACTORS`."""
    bonus: float
    leads: bool


FACTORS = ("step", "turn", "copy", "fit", "named")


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
    strength = best / math.pow(salience / count, weights.salience_power) / weights.full_fit
    cover = best / importance / weights.full_cover
    return min(1.0, max(strength * math.pow(familiarity, weights.familiarity_power), cover))


def in_order(
    steps: Sequence[Reranked],
    fit: float,
    named: Collection[int],
    also: Collection[int],
    floor: float,
    tools: Sequence[ToolProfile],
    weights: Weights,
) -> list[Ranked]:
    """The candidates whose relevance reaches the floor, the named tools and `also`, best first."""
    confidence = math.pow(fit, weights.fit_power)
    best = max([step.top for step in steps], default=0.0)
    shares: dict[int, tuple[float, float, Reranked | None]]
    shares = dict.fromkeys([*named, *also], (0.0, 0.0, None))
    wanted = list(shares)
    floor = max(0.0, floor - 10**-_DIGITS)  # a relevance may round up to it
    least = math.pow(floor, 1 / weights.share_power) if confidence >= floor else math.inf
    leaders: dict[int, float] = {}
    for step in steps:
        # What follows "then" is a request of its own, unless it matches much worse than the rest.
        rival = max([other.top for other in steps if other.step.stage == step.step.stage])
        claim = math.sqrt(step.top / max(rival, best * weights.major_step))
        scale = claim / step.top
        matches = {at: match for at, match in step.matches.items() if match * scale >= least}
        for at in wanted:
            matches[at] = step.matches.get(at, weights.unranked * step.bm25[at])
        for at, match in matches.items():
            if match * scale > (shares[at][0] if at in shares else 0.0):
                shares[at] = match * scale, scale, step
        if step.top >= best * weights.minor_step:
            turn = claim * weights.later**step.step.stage
            leaders[step.leader] = max(turn, leaders.get(step.leader, 0.0))
    # Each step gets its best tool before any gets a second.
    behind = min(leaders.values(), default=1.0) * (weights.later if len(leaders) > 1 else 1)
    first_server: dict[str, str] = {}
    ranked = []
    for _, at in sorted([(-share, at) for at, (share, _, _) in shares.items()]):
        (share, scale, source), tool = shares[at], tools[at]
        is_copy = first_server.setdefault(tool.name, tool.server) != tool.server
        turn = leaders[at] / share if at in leaders else behind
        copy = weights.copy if is_copy and at not in leaders else 1.0
        bonus = weights.named if at in named else 0.0
        rest = 1 - bonus if bonus else weights.named * weights.later if named else 1.0
        score = round(share * turn * copy * fit * rest + bonus, _DIGITS)
        relevance = 1.0 if bonus else min(confidence, math.pow(share, weights.share_power))
        relevance = round(relevance, _DIGITS)
        factors = scale, turn, copy, fit, rest
        ranked.append(Ranked(at, score, relevance, source, factors, bonus, at in leaders))
    return sorted(ranked, key=lambda each: (-each.score, each.position))
