"""Decide, second: from each step's matches to one order of tools, with a relevance for each.

A tool's share is its match as a fraction of the best match of its step, times the step's weight.
The score orders the tools, and the relevance is held against the floor:

    score      = share × fit, arranged so that every step's best tool comes before any second best
    relevance  = the lesser of share ^ share_power and need × fit ^ fit_power
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from mcp_router.core.ranking.features import Reranked
from mcp_router.core.ranking.weights import Weights

_DIGITS = 4


class WeighedStep(NamedTuple):
    """A step's matches, and how much they count beside those of the other steps."""

    result: Reranked
    weight: float
    """From 0 to 1. It is the share of the step's best tool."""
    is_major: bool
    """Whether the step matched well enough to reserve a place for its best tool."""

    def share_of(self, position: int) -> float:
        """One tool's share in this step."""
        return self.weight * self.result.matches[position] / self.result.top


class Ranked(NamedTuple):
    """A tool's place in the order."""

    position: int
    score: float
    relevance: float
    step: WeighedStep | None
    """The step that the tool answers best."""
    leads: bool
    """Whether it is the best tool of a major step."""
    look_up_for: int | None = None
    """The tool that it follows, and finds an id for."""


def weigh_steps(results: Sequence[Reranked], weight: float, weights: Weights) -> list[WeighedStep]:
    """The steps of one reading, whose own `weight` is 1 if it is the best reading."""
    sentences = [result for result in results if not result.step.is_subject]
    # A long message's subject comes first, or a closing remark that happens to match would win.
    subjects = [result for result in results if result.step.is_subject]
    steps = [WeighedStep(subject, weight, is_major=True) for subject in subjects]
    if subjects:
        weight *= weights.later
    best = max((result.top for result in sentences), default=0.0)
    for result in sentences:
        # What follows "then" is a request of its own, unless it matches much worse than the rest.
        rival = max(other.top for other in sentences if other.step.stage == result.step.stage)
        standing = math.sqrt(result.top / max(rival, best * weights.major_step))
        is_major = result.top >= best * weights.minor_step
        steps.append(WeighedStep(result, weight * standing, is_major))
    return steps


class Ranking:
    """One query against the tools that policy lets compete.

    Args:
        steps: The steps of every reading.
        fit: From 0 to 1, how well the best match answers the query.
        need: How likely a person's message is to want a tool. For any other query it is 1.
        named: The tools that the query calls by name, and the words that name them.
        look_ups: For a step's best tool, the tool that finds an id for it.
        competing: Every tool that policy lets compete.
        weights: The constants.
    """

    def __init__(
        self,
        steps: Sequence[WeighedStep],
        fit: float,
        need: float,
        named: dict[int, str],
        look_ups: dict[int, int],
        competing: Sequence[int],
        weights: Weights,
    ) -> None:
        self.fit, self.need, self.named = fit, need, named
        self._steps, self._look_ups = steps, look_ups
        self._competing, self._weights = competing, weights
        self._confidence = need * math.pow(fit, weights.fit_power)
        self._leaders: dict[int, float] = {}
        """The best tool of each major step, with its score before the fit is applied."""
        for step in steps:
            if step.is_major:
                score = step.weight * weights.later**step.result.step.stage
                leader = step.result.leader
                self._leaders[leader] = max(score, self._leaders.get(leader, 0.0))
        # Any other tool's share is scaled by this, which keeps it behind the last of the leaders.
        self._behind = min(self._leaders.values(), default=1.0)
        if len(self._leaders) > 1:
            self._behind *= weights.later

    def above(self, floor: float) -> Iterator[Ranked]:
        """The tools whose relevance reaches the floor, best first, each before its look-up."""
        shares = self._shares_above(floor)
        scores = {position: self._score(position, share) for position, share in shares.items()}
        given = set()
        for position in sorted(scores, key=lambda position: (-scores[position], position)):
            ranked = self.place_of(position)
            if position in given or ranked.relevance < floor:
                continue
            given.add(position)
            yield ranked
            look_up = self._look_ups.get(position)
            if look_up is not None and look_up not in given:
                given.add(look_up)
                # A look-up takes the score and the relevance of the tool that it serves.
                yield self.place_of(look_up)._replace(
                    score=ranked.score, relevance=ranked.relevance, look_up_for=position
                )

    def place_of(self, position: int) -> Ranked:
        """One tool's place, however low."""
        step = self._best_step_for(position)
        share = step.share_of(position) if step else 0.0
        relevance = min(self._confidence, math.pow(share, self._weights.share_power))
        if position in self.named:
            relevance = self.need
        score, leads = self._score(position, share), position in self._leaders
        return Ranked(position, score, round(relevance, _DIGITS), step if share else None, leads)

    def factors(self, position: int, step: WeighedStep) -> dict[str, float]:
        """What a tool's match in a step was multiplied by, on its way to a score."""
        share = step.share_of(position)
        return {
            "step": step.weight / step.result.top,
            "turn": self._leaders.get(position, share * self._behind) / share,
            "fit": self.fit,
            "named": self._room_for_names(position),
        }

    def rivals_of(self, failed: Collection[int], floor: float) -> Iterator[tuple[int, float]]:
        """The other tools for a failed tool's own step, best first.

        Each comes with the relevance that it would have had as that step's best.
        """
        steps = filter(None, map(self._best_step_for, failed))
        step = next(steps, None) or max(self._steps, key=lambda each: each.weight, default=None)
        if step is None:
            return
        matches, top = step.result.matches, step.result.top
        least = math.pow(floor / (self._confidence or 1), 1 / self._weights.fit_power)
        for position in sorted(step.result.reaching(least * top), key=lambda at: -matches[at]):
            relevance = self._confidence * (matches[position] / top) ** self._weights.fit_power
            if position not in failed and relevance >= floor:
                yield position, round(relevance, _DIGITS)

    def nearest_first(self) -> list[int]:
        """Every competing tool, roughly best first. It takes a fraction of the time of `above`."""
        if not self._steps:
            return list(self._competing)
        nearness = self._steps[0].result.matches
        for step in self._steps[1:]:
            nearness = list(map(max, nearness, step.result.matches))
        return sorted(self._competing, key=nearness.__getitem__, reverse=True)

    def _best_step_for(self, position: int) -> WeighedStep | None:
        if len(self._steps) == 1:
            return self._steps[0]
        return max(self._steps, key=lambda step: step.share_of(position), default=None)

    def _shares_above(self, floor: float) -> dict[int, float]:
        """The share of at least every tool whose relevance may reach the floor."""
        always = self.named if floor else self._competing
        shares = dict.fromkeys(always, 0.0)
        lowest = max(0.0, floor - 10**-_DIGITS)  # a relevance this low may be rounded up
        least = math.inf
        if self._confidence >= lowest:
            least = math.pow(lowest, 1 / self._weights.share_power)
        for result, weight, _ in self._steps:
            for position in [*result.reaching(least * result.top / weight), *self.named]:
                share = weight * result.matches[position] / result.top
                if share >= shares.get(position, 0.0):
                    shares[position] = share
        return shares

    def _score(self, position: int, share: float) -> float:
        score = self._leaders.get(position, share * self._behind) * self.fit
        if self.named:
            score *= self._room_for_names(position)
        if position in self.named:
            score += self._weights.named
        return round(score, _DIGITS)

    def _room_for_names(self, position: int) -> float:
        """The factor that keeps every tool which is called by name ahead of every other."""
        if position in self.named:
            return 1 - self._weights.named
        return self._weights.named * self._weights.later if self.named else 1.0
