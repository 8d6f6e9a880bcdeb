"""Why one tool got its score and its place, from the very numbers that gave it those."""

from typing import Any, Literal

from pydantic import Field

from mcp_router.core.answer import Cause, Value
from mcp_router.core.ranking.decision import Ranked
from mcp_router.core.ranking.evidence import evidence_for
from mcp_router.core.ranking.expansion import Relation
from mcp_router.core.ranking.features import Reranked, prior_values, ruled_out_by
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
        is_candidate: Whether its words gave it enough for all the features to be applied.
        factors: The factor of each feature and decision, by name. One that is 1 is left out.
        bonus: What it got for being called by name, or for being another tool's look-up.
        look_up_for: The id of the tool that it finds an id for, or None.
        need: With `chat`, how likely the message is to want a tool. It multiplies the relevance.
        need_words: The words that weighed most in that, each with its part of the log-odds.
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
    look_up_for: str | None = None
    need: float | None = None
    need_words: dict[str, float] = Field(default_factory=dict)
    winner: "Explanation | None" = None

    def to_dict(self) -> dict[str, Any]:
        """The explanation as JSON values."""
        return self.model_dump(mode="json")


def explanation_of(verdict: Verdict, name: str) -> Explanation:
    """Explain the tool that goes by a name, in any spelling."""
    position = verdict.index.find(str(name))
    order = [each for each in verdict.ranking.above(0.0) if each.position not in verdict.barred]
    winner = None
    if order and order[0].position != position and order[0].score:
        winner = _explained(verdict, order[0], 1, None)
    for rank, ranked in enumerate(order, 1):
        if ranked.position == position:
            return _explained(verdict, ranked, rank, winner)
    tool_id = verdict.index.tools[position].id
    return Explanation(id=tool_id, reason=verdict.barred[position], winner=winner)


def _explained(
    verdict: Verdict, ranked: Ranked, rank: int, winner: Explanation | None
) -> Explanation:
    at, tools, result = ranked.position, verdict.index.tools, ranked.result
    reason: Cause | None = verdict.dropped.get(at, "low_relevance")
    relevance = ranked.relevance
    for kept in verdict.kept:
        if kept.ranked.position == at:
            reason, relevance = None, kept.ranked.relevance
    return Explanation(
        id=tools[at].id,
        rank=rank,
        score=ranked.score,
        relevance=relevance,
        reason=reason,
        words=tuple(_contributions(verdict, at, result)) if result else (),
        is_candidate=bool(result and at in result.candidates),
        factors=_factors(verdict, ranked, result) if result else {},
        bonus=ranked.bonus,
        look_up_for=None if ranked.look_up_for is None else tools[ranked.look_up_for].id,
        need=verdict.ranking.need if verdict.wording else None,
        need_words=verdict.weightiest_words(),
        winner=winner,
    )


def _contributions(verdict: Verdict, position: int, result: Reranked) -> list[Contribution]:
    lexical_share = 1 - verdict.index.weights.semantic if verdict.is_blended else 1.0
    words = []
    for each in evidence_for(position, [result.step], verdict.retriever):
        members = each._asdict() | {"points": each.points * lexical_share}
        words.append(Contribution.model_validate(members))
    if verdict.is_blended:
        rest = result.bm25[position] - sum(word.points for word in words)
        words.append(Contribution(word="", met="", relation="embedding", points=rest))
    return words


def _factors(verdict: Verdict, ranked: Ranked, result: Reranked) -> dict[str, float]:
    """All that the tool's BM25F was multiplied by, where that is not 1."""
    at, index = ranked.position, verdict.index
    values = {}
    if at in result.candidates:
        for name, found in result.values.items():
            values[name] = found[result.candidates.index(at)]
    values |= prior_values(index.tools[at], at, result.step.intent, index.inverted)
    values["ruled_out"] = at in ruled_out_by(verdict.ruled_out, index.inverted)
    values["just_used"] = at == result.just_used
    factors = {name: 1 + getattr(index.weights, name) * value for name, value in values.items()}
    factors["step"] = ranked.share / result.matches[at]
    factors |= {"turn": ranked.turn, "fit": verdict.ranking.fit, "named": ranked.named}
    return {name: factor for name, factor in factors.items() if factor != 1}
