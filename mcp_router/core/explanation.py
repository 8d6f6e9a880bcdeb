"""Explaining one tool's score and rank, from the numbers that the ranking itself computed."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from mcp_router.common.text import as_table, inert, shortened
from mcp_router.core.answer import Cause, Value
from mcp_router.core.ranking.decision import Ranked
from mcp_router.core.ranking.evidence import LONGEST_WORD, evidence_for
from mcp_router.core.ranking.expansion import Relation
from mcp_router.core.ranking.features import Reranked, fixed_values, intent_values, ruled_out_by
from mcp_router.core.remarks import shown_id
from mcp_router.core.verdict import Verdict

_MOST_WEIGHED = 4
_CAUSES = {
    "out_of_scope": "it is in another scope",
    "disabled": "it is turned off",
    "already_failed": "it is the tool that failed",
    "not_granted": "it needs a permission that is not granted",
    "missing_permissions": "it lacks a required permission",
    "forbidden_permissions": "it has a forbidden permission",
    "low_relevance": "its relevance is under min_relevance",
    "max_tools": "better tools took every place",
    "budget": "it costs more than was left of the budget",
    "other_job": "the best tool was over the budget, and this one does another job",
}


class Contribution(Value):
    """What one word gave a tool.

    Attributes:
        word: The word, as the query or the conversation has it.
        met: The tool's word that matched it best.
        relation: How the two are related: `same`, `related`, `alike`, `broader`, `translation` or
            `typo`. `embedding` stands for the step's similarity under an `embed_fn`.
        in_example: Whether the tool has its word only in an example.
        from_history: Whether the word was borrowed from the conversation.
        points: The word's part of the tool's BM25F.
    """

    word: str
    met: str
    relation: Relation | Literal["embedding"]
    in_example: bool = False
    from_history: bool = False
    points: float


class Explanation(Value):
    """One tool's place. Its score is the sum of its words' points × its factors + its bonus.

    Print it, or let a REPL show it, for the table that `mcp-router select --why` has.

    Attributes:
        id: The tool's id.
        rank: Its place by score, from 1. None if policy kept it from competing.
        score: As in a `Choice`.
        relevance: As in a `Choice`.
        reason: Why the tool was rejected, or None if it was selected.
        limit: If a limit kept it out, a sentence with the numbers. Otherwise it is empty.
        words: Each word's points, in the step of the query that the tool answers best.
        is_candidate: Whether the tool matched well enough for all the features to be applied.
        factors: The factor of each feature and decision, by name. Factors of 1 are left out.
        bonus: What the tool got for being called by name, or for being another tool's look-up.
        look_up_for: The id of the tool that it finds an id for, or None.
        need: With `chat`, how likely the message is to want a tool. It multiplies the relevance.
        need_words: The words that weighed most in `need`, each with its part of the log-odds.
        winner: The explanation of the tool that came first, or None if this tool did.
    """

    id: str
    rank: int | None = None
    score: float = 0.0
    relevance: float = 0.0
    reason: Cause | None
    limit: str = ""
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

    def __str__(self) -> str:
        """A sentence on the tool's place, and a table of its score's parts beside the winner's."""
        place = f"is ranked {self.rank}" if self.rank else "did not compete"
        fate = "was selected"
        if self.reason:
            fate = f"was rejected ({self.reason}): {_CAUSES[self.reason]}"
        lines = [f"{shown_id(self.id)} {place}, and {fate}."]
        if self.limit:
            lines.append(self.limit)
        if tools := [each for each in (self, self.winner) if each and each.rank]:
            lines += ["", *as_table(_rows(tools), align="<" * (1 + len(tools)))]
        if self.need is not None:
            words = ", ".join(f"{word} {weight:+.2f}" for word, weight in self.need_words.items())
            lines += ["", inert(f"It wants a tool with likelihood {self.need:.2f}: {words}")]
        return "\n".join(lines)

    __repr__ = __str__  # so that a REPL shows the table


def explanation_of(verdict: Verdict, name: str) -> Explanation:
    """Explain the tool with this name, in any spelling. The request must not `omit_rejected`."""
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
    position = ranked.position
    tools = verdict.index.tools
    reason: Cause | None = verdict.filling.dropped.get(position, "low_relevance")
    relevance = ranked.relevance
    for kept in verdict.filling.kept:
        if kept.ranked.position == position:
            reason = None
            relevance = kept.ranked.relevance
    words = []
    factors = {}
    is_candidate = False
    if ranked.step:
        result = ranked.step.result
        factors = _features(verdict, position, result)
        words = _contributions(verdict, position, result, math.prod(factors.values()))
        factors |= verdict.ranking.factors(position, ranked.step)
        is_candidate = position in result.candidates
    bonus = ranked.score - sum(word.points for word in words) * math.prod(factors.values())
    has_bonus = position in verdict.ranking.named or ranked.look_up_for is not None
    return Explanation(
        id=tools[position].id,
        rank=rank,
        score=ranked.score,
        relevance=relevance,
        reason=reason,
        limit=_limit(verdict, position, reason, relevance),
        words=tuple(words),
        is_candidate=is_candidate,
        factors={name: factor for name, factor in factors.items() if factor != 1},
        bonus=round(bonus, 4) if has_bonus else 0.0,
        look_up_for=None if ranked.look_up_for is None else tools[ranked.look_up_for].id,
        need=verdict.ranking.need if verdict.wording else None,
        need_words=_weightiest(verdict.wording.words) if verdict.wording else {},
        winner=winner,
    )


def _limit(verdict: Verdict, position: int, reason: Cause | None, relevance: float) -> str:
    request = verdict.request
    if reason == "low_relevance":
        return f"Its relevance is {relevance:.3f}, and min_relevance is {request.min_relevance:g}."
    if reason == "budget":
        cost = verdict.index.cost(position, request.detail)
        return f"It costs {cost} tokens, and the whole budget is {request.budget_tokens}."
    return ""


def _contributions(
    verdict: Verdict, position: int, result: Reranked, by_features: float
) -> list[Contribution]:
    evidence = evidence_for(position, [result.step], verdict.retriever)
    words = [Contribution.model_validate(each._asdict()) for each in evidence]
    by_meaning = result.matches[position] / by_features - result.bm25[position]
    if result.top_similarity and by_meaning > 1e-9:
        words.append(Contribution(word="", met="", relation="embedding", points=by_meaning))
    return words


def _features(verdict: Verdict, position: int, result: Reranked) -> dict[str, float]:
    """The factor of each feature, by which the tool's BM25F was multiplied."""
    index = verdict.index
    values = {}
    if position in result.candidates:
        for name, found in result.values.items():
            values[name] = found[result.candidates.index(position)]
    document = index.inverted.documents[position]
    values |= fixed_values(index.tools[position], document, index.weights)
    values |= intent_values(document.job.effect, result.step)
    values["ruled_out"] = position in ruled_out_by(verdict.ruled_out, index.inverted)
    values["just_used"] = position == result.just_used
    return {name: 1 + getattr(index.weights, name) * value for name, value in values.items()}


def _weightiest(words: dict[str, float]) -> dict[str, float]:
    weightiest = sorted(words, key=lambda word: abs(words[word]), reverse=True)
    return {word[:LONGEST_WORD]: round(words[word], 2) for word in weightiest[:_MOST_WEIGHED]}


def _rows(tools: list[Explanation]) -> list[list[str]]:
    """The table's rows, with a column for each tool. The winner is last, and orders the rows."""
    words = list(dict.fromkeys(each.word for tool in reversed(tools) for each in tool.words))
    factors = list(dict.fromkeys(name for tool in reversed(tools) for name in tool.factors))

    def row(label: str, numbers: Iterable[float]) -> list[str]:
        return [label, *(f"{number:.3f}" for number in numbers)]

    rows = [["", *(shown_id(tool.id) for tool in tools)]]
    for word in words:
        rows.append([f"+ {shortened(word, 30)}", *(_points(word, tool) for tool in tools)])
    rows.append(["  candidate", *("yes" if tool.is_candidate else "no" for tool in tools)])
    for name in factors:
        rows.append(row(f"x {name}", [tool.factors.get(name, 1) for tool in tools]))
    if any(tool.bonus for tool in tools):
        label = "+ as a look-up" if any(tool.look_up_for for tool in tools) else "+ called by name"
        rows.append(row(label, [tool.bonus for tool in tools]))
    rows.append(row("= score", [tool.score for tool in tools]))
    rows.append(row("  relevance", [tool.relevance for tool in tools]))
    return rows


def _points(word: str, tool: Explanation) -> str:
    cells = []
    for each in tool.words:
        if each.word != word:
            continue
        notes: list[str] = [] if each.relation == "same" else [each.relation]
        if each.in_example:
            notes.append("in an example")
        cell = f"{each.points:.3f} {shortened(each.met, 30)}".rstrip()
        cells.append(f"{cell} ({', '.join(notes)})" if notes else cell)
    return ", ".join(cells) or "-"
