"""Why one tool got its score and its place, from the very numbers that gave it those."""

from typing import Any, Literal

from pydantic import Field

from mcp_router.common.errors import InputError, did_you_mean, quoted
from mcp_router.core.answer import Cause, Value
from mcp_router.core.ranking.decision import Ranked
from mcp_router.core.ranking.expansion import Relation
from mcp_router.core.verdict import Verdict


class Contribution(Value):
    """What one word gave a tool.

    Attributes:
        word: The word, as the query or the conversation has it.
        met: The tool's word that gave it most.
        relation: How the two are related: `same`, `related`, `alike`, `broader`, `translation` or
            `typo`. `embedding` stands for the step's similarity under an `embed_fn`.
        in_example: Whether the tool has its word only in an example.
        from_history: Whether the word was borrowed from the conversation.
        points: Its part of the tool's BM25F.
    """

    word: str
    met: str
    relation: Relation | Literal["embedding"]
    in_example: bool = False
    from_history: bool = False
    points: float


class Explanation(Value):
    """One tool's place. Its score is the sum of its words' points × its factors + its bonus.

    Attributes:
        id: The tool's id.
        rank: Its place by score, from 1. None if policy kept it from competing.
        score: As in a `Choice`.
        relevance: The same.
        reason: What kept it out, or None if it was selected.
        words: What each word gave it, in the step of the query that it answers best.
        is_candidate: Whether its words gave it enough for the features to be applied.
        factors: The factor of each feature and decision, by name. One that is 1 is left out.
        bonus: What it got for being called by name.
        winner: The same for the tool that came first, unless that is this one.
    """

    id: str
    rank: int | None = None
    score: float = 0.0
    relevance: float = 0.0
    reason: Cause | None
    words: tuple[Contribution, ...] = ()
    is_candidate: bool = False
    factors: dict[str, float] = Field(default_factory=dict)
    bonus: float = 0.0
    winner: "Explanation | None" = None

    def to_dict(self) -> dict[str, Any]:
        """The explanation as JSON values."""
        return self.model_dump(mode="json")


def explanation_of(verdict: Verdict, tool_id: str) -> Explanation:
    positions = verdict.selector.positions
    if tool_id not in positions:
        near = [tool.id for tool in verdict.selector.tools if tool.name == tool_id]
        guess = did_you_mean(near[0] if near else str(tool_id), positions)
        raise InputError(f"the catalog has no tool {quoted(tool_id)}.{guess}")
    position, order = positions[tool_id], list(verdict.ranking.above(0.0))
    winner = None
    if order and order[0].position != position and order[0].score:
        winner = _explained(verdict, order[0], 1, None)
    for rank, ranked in enumerate(order, 1):
        if ranked.position == position:
            return _explained(verdict, ranked, rank, winner)
    return Explanation(id=tool_id, reason=verdict.excluded[position], winner=winner)


def _explained(
    verdict: Verdict, ranked: Ranked, rank: int, winner: Explanation | None
) -> Explanation:
    at, ranking = ranked.position, verdict.ranking
    words = []
    if ranked.step:
        words = [
            Contribution(
                word=each.word,
                met=each.met,
                relation=each.relation,
                in_example=each.in_example,
                from_history=each.from_history,
                points=each.points * ranking.lexical_share,
            )
            for each in ranking.evidence(at, ranked.step.step)
        ]
        if ranking.lexical_share < 1:
            rest = ranked.step.bm25[at] - sum(word.points for word in words)
            words.append(Contribution(word="", met="", relation="embedding", points=rest))
    is_kept = any(kept.position == at for kept in verdict.kept)
    return Explanation(
        id=verdict.selector.tools[at].id,
        rank=rank,
        score=ranked.score,
        relevance=ranked.relevance,
        reason=None if is_kept else verdict.dropped.get(at, "low_relevance"),
        words=tuple(words),
        is_candidate=bool(ranked.step and at in ranked.step.matches),
        factors=ranking.factors(ranked),
        bonus=ranked.bonus,
        winner=winner,
    )
