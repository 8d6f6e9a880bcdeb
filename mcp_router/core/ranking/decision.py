"""The last stage of the ranking, which merges every step's matches into one order of tools.

Each tool gets two numbers. Its score orders the tools, and its relevance is compared with the
floor. Both come from its *share*, which is its match divided by the best match of its step, times
that step's weight:

    score      = share × fit
    relevance  = the lesser of share ^ share_power and need × fit ^ fit_power

A request of several steps needs a tool for each. So the best tool of a step, its *leader*, always
comes before the second-best tool of any step.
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
    """How much this step counts, from 0 to 1. The step that matched best has 1."""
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
    """If this tool is here only to find an id for another tool, that other tool."""


def weigh_steps(results: Sequence[Reranked], weight: float, weights: Weights) -> list[WeighedStep]:
    """Weigh the steps of one reading. `weight` is the reading's own, which is 1 for the best."""
    sentences = [result for result in results if not result.step.is_subject]
    # A long message is also read as one step, its subject. The subject outweighs every single
    # sentence, or else a closing remark that happens to match a tool would win.
    subjects = [result for result in results if result.step.is_subject]
    steps = [WeighedStep(subject, weight, is_major=True) for subject in subjects]
    if subjects:
        weight *= weights.later
    best = max((result.top for result in sentences), default=0.0)
    for result in sentences:
        # Steps that "then" separates are separate requests, so a step is measured only against
        # those of its own stage. It loses to another stage only if it matches much worse.
        rival = max(other.top for other in sentences if other.step.stage == result.step.stage)
        standing = math.sqrt(result.top / max(rival, best * weights.major_step))
        is_major = result.top >= best * weights.minor_step
        steps.append(WeighedStep(result, weight * standing, is_major))
    return steps


class Ranking:
    """The order of the tools for one query.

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
        self.fit = fit
        self.need = need
        self.named = named
        self._steps = steps
        self._look_ups = look_ups
        self._competing = competing
        self._weights = weights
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
        scores = {at: self._score(at, share) for at, (share, _) in shares.items()}
        given = set()
        for position in sorted(scores, key=lambda position: (-scores[position], position)):
            ranked = self._placed(position, *shares[position], scores[position])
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
        return self._placed(position, share, step, self._score(position, share))

    def factors(self, position: int, step: WeighedStep) -> dict[str, float]:
        """The factors that turn a tool's match in this step into its score, for `explain`."""
        share = step.share_of(position)
        return {
            "step": step.weight / step.result.top,
            "turn": self._leaders.get(position, share * self._behind) / share,
            "fit": self.fit,
            "named": self._room_for_names(position),
        }

    def rivals_of(self, failed: Collection[int], floor: float) -> Iterator[tuple[int, float]]:
        """The other tools that match the step which a failed tool answered, best first.

        Each comes with the relevance that it would have had if the failed tool did not exist.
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

    def _placed(
        self, position: int, share: float, step: WeighedStep | None, score: float
    ) -> Ranked:
        relevance = min(self._confidence, math.pow(share, self._weights.share_power))
        if position in self.named:
            relevance = self.need
        leads = position in self._leaders
        return Ranked(position, score, round(relevance, _DIGITS), step if share else None, leads)

    def _best_step_for(self, position: int) -> WeighedStep | None:
        if len(self._steps) == 1:
            return self._steps[0]
        return max(self._steps, key=lambda step: step.share_of(position), default=None)

    def _shares_above(self, floor: float) -> dict[int, tuple[float, WeighedStep | None]]:
        """For each tool whose relevance may reach the floor, its best share and that step."""
        always_included = self.named if floor else self._competing
        shares: dict[int, tuple[float, WeighedStep | None]]
        shares = dict.fromkeys(always_included, (0.0, None))
        lowest = max(0.0, floor - 10**-_DIGITS)  # a relevance this low may be rounded up
        least_share = math.inf
        if self._confidence >= lowest:
            least_share = math.pow(lowest, 1 / self._weights.share_power)
        for step in self._steps:
            result = step.result
            for position in [*result.reaching(least_share * result.top / step.weight), *self.named]:
                share = step.weight * result.matches[position] / result.top
                if position not in shares or share > shares[position][0]:
                    shares[position] = share, step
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
