"""Decide, second: from each step's matches to one order of tools, with a relevance for each."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mcp_router.core.ranking.features import Reranked
from mcp_router.core.ranking.weights import Weights

_DIGITS = 4
_TIERS = (0.2, 0.05)  # shares; most callers stop long before the tail, so it is ranked last


class Claim(NamedTuple):
    """How much say a step has."""

    result: Reranked
    share: float
    """That of its best tool."""
    turn: float
    """Its best tool's place among the other steps' best, or 0 if it has no right to one."""


class Ranked(NamedTuple):
    """A tool's place: its score is share × turn × fit × named + bonus."""

    score: float
    position: int
    relevance: float
    leads: bool
    """Whether it is the best tool for a step."""
    result: Reranked | None
    """That of the step that it answers best."""
    share: float
    turn: float
    named: float
    bonus: float
    look_up_for: int | None = None
    """The tool that it follows, and finds an id for."""


def claims_of(results: Sequence[Reranked], weight: float, weights: Weights) -> list[Claim]:
    """The claims of one reading's steps. `weight` is the reading's, beside the best reading's."""
    best = max(result.top for result in results)
    claims = []
    for result in results:
        stage = result.step.stage
        # What follows "then" is a request of its own, unless it matches much worse than the rest.
        rival = max(other.top for other in results if other.step.stage == stage)
        share = weight * math.sqrt(result.top / max(rival, best * weights.major_step))
        turn = 0.0
        if result.top >= best * weights.minor_step:
            turn = share * weights.later**stage
        claims.append(Claim(result, share, turn))
    return claims


@dataclass(frozen=True)
class Ranking:
    """One query against the tools that policy lets compete. Tools are placed as they are read."""

    claims: Sequence[Claim]
    strength: float
    """The fit, before it is capped at 1."""
    need: float
    """How likely a person's message is to want a tool. For any other query it is 1."""
    named: dict[int, str]
    """The tools that the query calls by name, and the words that name them."""
    look_ups: dict[int, int]
    """For a step's best tool, the one that finds an id for it."""
    competing: Sequence[int]
    weights: Weights

    @property
    def fit(self) -> float:
        """From 0 to 1, how well the best match answers the query."""
        return min(1.0, self.strength)

    def above(self, floor: float) -> Iterator[Ranked]:
        """The tools whose relevance reaches the floor, best first, each before its look-up."""
        given = set()
        for ranked in self._by_score(floor):
            if ranked.position in given or ranked.relevance < floor:
                continue
            given.add(ranked.position)
            yield ranked
            look_up = self.look_ups.get(ranked.position)
            if look_up is not None and look_up not in given:
                given.add(look_up)
                yield self._as_look_up(look_up, ranked)

    def places(self, positions: Sequence[int]) -> list[Ranked]:
        """These tools' places, however low."""
        if not positions:
            return []
        placed = {ranked.position: ranked for ranked in self._placed(math.inf, positions)}
        return [placed[position] for position in positions]

    def replacements(self, failed: Collection[int], floor: float) -> Iterator[tuple[int, float]]:
        """The other tools for a failed tool's own step, best first.

        Each comes with the relevance that it would have had as that step's best.
        """

        def merit(claim: Claim) -> tuple[float, float]:
            match = max([claim.result.matches[at] for at in failed], default=0.0)
            return claim.share * match / claim.result.top, claim.turn

        if not self.claims:
            return
        result = max(self.claims, key=merit).result
        tiers = result.candidates, self.competing
        given = set(failed)
        for tier in tiers:
            for at in sorted(tier, key=result.matches.__getitem__, reverse=True):
                relevance = self._confidence(self.strength * result.matches[at] / result.top)
                if not result.matches[at] or round(relevance, _DIGITS) < floor:
                    return
                if at not in given:
                    given.add(at)
                    yield at, round(relevance, _DIGITS)

    def nearest_first(self) -> list[int]:
        """Every competing tool, roughly best first. It takes a fraction of the time of `above`."""
        if not self.claims:
            return list(self.competing)
        nearness = self.claims[0].result.matches
        for claim in self.claims[1:]:
            nearness = list(map(max, nearness, claim.result.matches))
        return sorted(self.competing, key=nearness.__getitem__, reverse=True)

    def _confidence(self, strength: float) -> float:
        return self.need * math.pow(min(1.0, strength), self.weights.fit_power)

    def _by_score(self, floor: float) -> Iterator[Ranked]:
        """At least the tools that reach the floor. One may come again, with its tier."""
        least = math.inf
        lowest = max(0.0, floor - 10**-_DIGITS)  # what might be rounded up to it
        if self._confidence(self.strength) >= lowest:
            least = math.pow(lowest, 1 / self.weights.share_power)
        for tier in _TIERS:
            if tier > least:
                head = self._placed(tier, ())
                # The next tier may have one that ties with the last, and has an earlier id.
                yield from (ranked for ranked in head if ranked.score > head[-1].score)
        yield from self._placed(least, () if floor else self.competing)

    def _placed(self, least: float, also: Sequence[int]) -> list[Ranked]:
        """The tools whose share is at least `least`, the named ones and `also`, best first."""
        weights, fit, confidence = self.weights, self.fit, self._confidence(self.strength)
        leaders: dict[int, float] = {}
        for result, _, turn in self.claims:
            if turn:
                leaders[result.leader] = max(turn, leaders.get(result.leader, 0.0))
        # Each step gets its best tool before any gets a second.
        behind = min(leaders.values(), default=1.0)
        if len(leaders) > 1:
            behind *= weights.later
        unnamed = weights.named * weights.later if self.named else 1.0

        placed = []
        for at, (share, source) in self._shares(least, [*self.named, *also]).items():
            leads = at in leaders
            turn = leaders[at] / share if leads else behind
            bonus, rest, relevance = 0.0, unnamed, min(confidence, share**weights.share_power)
            if at in self.named:
                bonus, rest, relevance = weights.named, 1 - weights.named, self.need
            score = round(share * turn * fit * rest + bonus, _DIGITS)
            relevance = round(relevance, _DIGITS)
            placed.append(Ranked(score, at, relevance, leads, source, share, turn, rest, bonus))
        return sorted(placed, key=lambda ranked: (-ranked.score, ranked.position))

    def _shares(self, least: float, wanted: list[int]) -> dict[int, tuple[float, Reranked | None]]:
        """Each tool's greatest share in any step, with that step's result."""
        shares: dict[int, tuple[float, Reranked | None]] = dict.fromkeys(wanted, (0.0, None))
        for result, claim, _ in self.claims:
            scale = claim / result.top
            for at in result.reaching(least / scale) + wanted:
                share = scale * result.matches[at]
                if at not in shares or share > shares[at][0]:
                    shares[at] = share, result
        return shares

    def _as_look_up(self, position: int, served: Ranked) -> Ranked:
        """It takes the score and the relevance of the tool that it serves."""
        [own] = self.places([position])
        bonus = own.bonus + served.score - own.score
        return own._replace(
            score=served.score, relevance=served.relevance, bonus=bonus, look_up_for=served.position
        )
