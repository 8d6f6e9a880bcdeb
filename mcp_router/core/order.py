"""From the scores of a query's steps to one order of tools, with a relevance for each."""

import math
from collections.abc import Collection
from typing import NamedTuple

from mcp_router.core import weights
from mcp_router.core.index import Index
from mcp_router.core.scoring import Scores

_A_LITTLE_LESS = 0.97  # enough to outweigh cheapness
# A tool called by name, and another server's of that name, score in these bands, above all others.
_NAMED, _NAMED_COPY, _BAND = 0.95, 0.9, 0.05
_SCORE_DIGITS = 4


class Match(NamedTuple):
    position: int
    score: float
    relevance: float


def in_order(
    scores: Scores, named: Collection[int], index: Index, floor: float, excluded: Collection[int]
) -> list[Match]:
    """The competing tools whose relevance reaches the floor, best first.

    Relevance is the lesser of how well the query fits the catalog and how near the tool is to the
    best one. So one floor both abstains and stops filling the budget.
    """
    confidence = math.pow(scores.fit, weights.FIT_POWER)
    if confidence < floor and not named:
        return []
    # Tools well under the floor are passed over for speed, unless a name may have lifted one.
    least = 0.0 if named else _A_LITTLE_LESS * math.pow(floor, 1 / weights.LAG_POWER)
    standings, leaders = _standings(scores, least)
    if not least:
        standings = {at: 0.0 for at in index.positions if at not in excluded} | standings
    # Each step gets its best tool before any gets a second.
    behind_leaders = min(leaders.values(), default=1.0) * (
        _A_LITTLE_LESS if len(leaders) > 1 else 1
    )
    thrift, tools = index.thrift, index.tools
    first_server: dict[str, str] = {}
    ranked = []
    for _, position in sorted([(-value * thrift[at], at) for at, value in standings.items()]):
        standing, tool = standings[position], tools[position]
        is_copy = first_server.setdefault(tool.name, tool.server) != tool.server
        if position in leaders:
            merit = leaders[position]
        else:
            merit = standing * behind_leaders * (weights.COPY if is_copy else 1)
        merit *= thrift[position] * scores.fit
        relevance = min(confidence, standing**weights.LAG_POWER)
        if position in named:
            merit, relevance = (_NAMED_COPY if is_copy else _NAMED) + _BAND * merit, 1.0
        elif named:
            merit *= _NAMED_COPY
        if relevance >= floor:
            ranked.append((-round(merit, _SCORE_DIGITS), position, relevance))
    return [Match(position, -score, relevance) for score, position, relevance in sorted(ranked)]


def _standings(scores: Scores, least: float) -> tuple[dict[int, float], dict[int, float]]:
    """How near each tool is to the best, down to `least`, and the merit of each step's leader."""
    if not scores.shortlists:
        return {}, {}
    best = max([step.top for step in scores.shortlists])
    # A tool on no shortlist has only its word score, which counts less when summed over steps.
    unit = best if len(scores.shortlists) == 1 else best / weights.OFF_SHORTLIST
    cut = least * unit
    standings = {at: min(1.0, value / unit) for at, value in enumerate(scores.whole) if value > cut}
    leaders: dict[int, float] = {}
    for step in scores.shortlists:
        # What follows "then" is a request of its own, unless it matches much worse than the rest.
        rival = max([other.top for other in scores.shortlists if other.stage == step.stage])
        share = math.sqrt(step.top / max(rival, best * weights.MAJOR_STAGE))
        for position, value in step.scores.items():
            standing = share * min(1.0, value / step.top)
            if standing > max(least, standings.get(position, 0.0)):
                standings[position] = standing
        if step.top >= best * weights.MINOR_STEP:
            merit = share * _A_LITTLE_LESS**step.stage
            leaders[step.leader] = max(merit, leaders.get(step.leader, 0.0))
    return standings, leaders
