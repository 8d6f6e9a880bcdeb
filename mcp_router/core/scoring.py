"""What the tools score for each step of a query, and how well the best of them fits."""

import math
from collections.abc import Collection, Sequence
from itertools import groupby
from operator import add
from typing import NamedTuple

from mcp_router.core import weights
from mcp_router.core.bonuses import add_bonuses
from mcp_router.core.index import Index
from mcp_router.core.query import Step

_SHORTLIST = 12
_SHORTLIST_SHARE = 0.3  # of the step's best word score
_LEADER_SHARE = 0.5  # the same, for the tool that answers the step


class Shortlist(NamedTuple):
    """The few tools that lead one step, by position."""

    scores: dict[int, float]
    leader: int
    top: float
    """The leader's score."""
    stage: int


class Scores(NamedTuple):
    shortlists: list[Shortlist]
    whole: list[float]
    """Each tool's word score for the whole query."""
    fit: float
    """From 0 to 1, how well the best tool fits the query."""


def score(
    steps: Sequence[Step],
    index: Index,
    excluded: Collection[int],
    similarities: Sequence[Sequence[float]],
) -> Scores:
    """`similarities` has a row for each step, or none without embeddings."""
    by_step = [_word_scores(step, index) for step in steps]
    if similarities:
        by_step = list(map(_blend, by_step, similarities))
    for scores in by_step:
        for position in excluded:
            scores[position] = 0.0
    if not steps:
        return Scores([], [], 0.0)
    shortlists = []
    whole: list[float] = []
    said: set[str] = set()
    # A step's context is what was said before it, and after it as far as the next "then".
    for _, together in groupby(zip(steps, by_step, strict=True), lambda pair: pair[0].stage):
        stage = list(together)
        for step, own in stage:
            whole = list(map(add, whole, own)) if whole else own
            said.update(step.counts)
        shortlists += [_shortlist(step, own, whole, said, index) for step, own in stage if any(own)]
    best = max([shortlist.top for shortlist in shortlists], default=0.0)
    similarity = max(map(max, similarities), default=0.0)
    return Scores(shortlists, whole, _fit(best, steps, index, similarity))


def _word_scores(step: Step, index: Index) -> list[float]:
    scores = [0.0] * len(index.documents)
    for stem, count in step.counts.items():
        meeting = index.meetings[stem]
        for position, worth in zip(meeting.positions, meeting.worths, strict=True):
            scores[position] += count * worth
    return scores


def _blend(scores: list[float], similarities: Sequence[float]) -> list[float]:
    """A full similarity is worth a full fit, or the best word score if that is more."""
    scale = weights.SEMANTIC * max(weights.FULL_FIT, *scores) / weights.FULL_SIMILARITY
    lexical = 1 - weights.SEMANTIC
    return [lexical * a + scale * b for a, b in zip(scores, similarities, strict=True)]


def _shortlist(
    step: Step, own: list[float], whole: list[float], said: set[str], index: Index
) -> Shortlist:
    """A step's own words pick its tools. Its context then has a say in their order."""
    top = max(own)
    cut = top * _SHORTLIST_SHARE
    leading = [position for position in index.positions if own[position] >= cut]
    leading.sort(key=own.__getitem__, reverse=True)
    context = weights.CONTEXT
    scores = {at: own[at] + context * (whole[at] - own[at]) for at in leading[:_SHORTLIST]}
    add_bonuses(scores, step, said, index)
    contenders = {
        at: s * index.thrift[at] for at, s in scores.items() if own[at] >= top * _LEADER_SHARE
    }
    leader = max(contenders, key=contenders.__getitem__)
    return Shortlist(scores, leader, scores[leader], step.stage)


def _fit(best: float, steps: Sequence[Step], index: Index, similarity: float) -> float:
    """A tool fits when it meets enough of the query's words, or nearly all that a short one has."""
    count = salience = importance = importance_met = 0.0
    for step in steps:
        for stem in step.terms or step.counts:
            meeting, share = index.meetings[stem], step.counts[stem]
            count += share
            salience += share * meeting.salience
            importance += share * meeting.importance
            closest = meeting.closest
            for meant in step.terms.get(stem, ()):
                closest = max(closest, index.meetings[meant].closest)
            importance_met += share * meeting.importance * closest
    # Words that the whole catalog has nothing for are a sign that the task is foreign to it.
    familiar = max(importance_met / importance, min(1.0, similarity / weights.FULL_SIMILARITY))
    words_met = best / math.pow(salience / count, weights.SALIENCE_POWER)
    enough = words_met * math.pow(familiar, weights.FAMILIARITY) / weights.FULL_FIT
    return min(1.0, max(enough, best / importance / weights.FULL_COVER))
