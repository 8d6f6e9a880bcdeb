"""A verdict, or one tool's explanation, as a person reads it."""

from collections import defaultdict
from collections.abc import Iterable

from mcp_router.common.text import as_table, inert, shortened
from mcp_router.core.explanation import Contribution, Explanation
from mcp_router.core.verdict import Verdict

_BOLD, _DIM, _GREEN, _YELLOW = "1", "2", "32", "33"
_BAR_WIDTH = 20
_LINE_WIDTH = 88
_NAMED_PER_CAUSE = 5
_ABSTENTIONS = {
    "no_candidate": "No tool fits.",
    "no_fallback": "No tool can replace the one that failed.",
    "fallback_disabled": "A tool failed, and fallbacks are turned off.",
}
_CAUSES = {
    "out_of_scope": "it is in another scope",
    "disabled": "it is turned off",
    "already_failed": "it is the tool that failed",
    "missing_permissions": "it lacks a required permission",
    "forbidden_permissions": "it has a forbidden permission",
    "low_relevance": "its relevance is under min_relevance",
    "max_tools": "better tools took every place",
    "budget": "it costs more than was left of the budget",
}

Line = tuple[str, str]
"""A style, and a text."""


def report(verdict: Verdict, source: str, colour: bool = False) -> str:
    used, budget = sum(kept.tokens for kept in verdict.kept), verdict.request.budget_tokens
    filled = -(-used * _BAR_WIDTH // budget)
    lines = [
        *_heading(verdict.request.query, source),
        *_choices(verdict),
        *_remarks(verdict),
        ("", ""),
        ("", f"Budget    [{'#' * filled:.<{_BAR_WIDTH}}] {used} of {budget} tokens"),
    ]
    if fallback := verdict.fallback():
        lines.append(("", f"Fallback  {_id(fallback.id)} ({fallback.reasons[0]})"))
    if not verdict.request.omit_rejected:
        lines += [(_DIM, line) for line in _rejections(verdict)]
    return _text(lines, colour)


def why_report(query: str, source: str, why: Explanation, colour: bool = False) -> str:
    """The parts of a tool's score, in a column beside the winner's."""
    place = f"is ranked {why.rank}" if why.rank else "did not compete"
    fate = f"was rejected ({why.reason}): {_CAUSES[why.reason]}" if why.reason else "was selected"
    lines = [
        *_heading(query, source),
        (_YELLOW if why.reason else _GREEN, f"{_id(why.id)} {place}, and {fate}."),
    ]
    if tools := [each for each in (why, why.winner) if each and each.rank]:
        lines.append(("", ""))
        lines += [("", line) for line in as_table(_rows(tools), align="<" * (1 + len(tools)))]
    if why.need is not None:
        weighed = ", ".join(f"{word} {weight:+.2f}" for word, weight in why.need_words.items())
        lines += [("", ""), ("", f"It wants a tool with likelihood {why.need:.2f}: {weighed}")]
    return _text(lines, colour)


def _text(lines: Iterable[Line], colour: bool) -> str:
    """Plain text, in which the only escape codes are our own colours."""
    return "\n".join(
        f"\x1b[{style}m{inert(text)}\x1b[0m" if colour and style else inert(text)
        for style, text in lines
    )


def _heading(query: str, source: str) -> list[Line]:
    return [
        (_BOLD, f"Query     {shortened(query, _LINE_WIDTH)}"),
        (_DIM, f"Catalog   {source}"),
        ("", ""),
    ]


def _choices(verdict: Verdict) -> list[Line]:
    lines = []
    width = max((len(_id(kept.tool.id)) for kept in verdict.kept), default=0)
    for rank, kept in enumerate(verdict.kept, 1):
        figures = f"score {kept.ranked.score:.2f}  {kept.tokens:4} tokens"
        if verdict.is_pinned(kept):
            figures += "  pinned"
        if kept.ranked.look_up_for is not None:
            figures += f"  finds an id for {_id(verdict.index.tools[kept.ranked.look_up_for].name)}"
        matched = verdict.matched(kept.ranked.position).items()
        words = ", ".join(word if word == met else f"{word} ~ {met}" for word, met in matched)
        lines.append((_GREEN, f"{rank:2}. {_id(kept.tool.id):{width}}  {figures}"))
        lines.append((_DIM, "    " + shortened(f"matched {words or 'no word'}", _LINE_WIDTH)))
    return lines


def _remarks(verdict: Verdict) -> list[Line]:
    lines = [(_YELLOW, _ABSTENTIONS[verdict.abstain_reason])] if verdict.abstain_reason else []
    if (
        verdict.abstain_reason == "no_candidate"
        and not verdict.over_budget
        and (tool := verdict.nearest())
    ):
        lines = [(_YELLOW, f"No tool fits. The nearest is {_id(tool.id)}.")]
    if failed := verdict.request.failed_tool_id:
        lines.append(("", f"The tool that failed: {_id(failed)}"))
    if large := verdict.over_budget:
        cost = f"{_id(large.tool.id)}, {large.tokens} tokens"
        lines.append((_YELLOW, f"The best match is over the budget: {cost}"))
    elif not verdict.best and (words := verdict.words_against()):
        lines.append(("", f"It seems to need no tool, going by: {', '.join(words)}"))
    elif not failed and not verdict.best and (words := verdict.unmatched()):
        lines.append(("", f"Nothing matched: {', '.join(words)}"))
    return lines + [
        (_YELLOW, f"Pinned, but not in the catalog: {_id(pin)}") for pin in verdict.unknown_pins
    ]


def _rejections(verdict: Verdict) -> list[str]:
    by_cause = defaultdict(list)
    for rejection in verdict.rejections():
        by_cause[rejection.reason].append(rejection.id)
    lines: list[str] = []
    for cause, ids in by_cause.items():
        named = [_id(tool) for tool in ids[:_NAMED_PER_CAUSE]]
        while len(named) > 1 and len(", ".join(named)) > _LINE_WIDTH - 18:
            named.pop()
        if len(named) < len(ids):
            named.append("...")
        heading = "" if lines else "Rejected"
        lines.append(f"{heading:10}{cause} ({len(ids)}): {', '.join(named)}")
    return lines


def _rows(tools: list[Explanation]) -> list[list[str]]:
    rows = [["", *(_id(tool.id) for tool in tools)]]
    for word in dict.fromkeys(each.word for tool in reversed(tools) for each in tool.words):
        gave = [[each for each in tool.words if each.word == word] for tool in tools]
        rows.append(
            [f"+ {shortened(word, 30)}", *(", ".join(map(_points, g)) or "-" for g in gave)]
        )
    rows.append(["  candidate", *("yes" if tool.is_candidate else "no" for tool in tools)])
    for name in dict.fromkeys(name for tool in reversed(tools) for name in tool.factors):
        rows.append([f"x {name}", *(f"{tool.factors.get(name, 1):.3f}" for tool in tools)])
    if any(tool.bonus for tool in tools):
        label = "+ as a look-up" if any(tool.look_up_for for tool in tools) else "+ called by name"
        rows.append([label, *(f"{tool.bonus:.3f}" for tool in tools)])
    rows.append(["= score", *(f"{tool.score:.3f}" for tool in tools)])
    return [*rows, ["  relevance", *(f"{tool.relevance:.3f}" for tool in tools)]]


def _points(each: Contribution) -> str:
    points = f"{each.points:.3f} {shortened(each.met, 30)}"
    notes: list[str] = []
    if each.relation != "same":
        notes.append(each.relation)
    if each.in_example:
        notes.append("in an example")
    return f"{points} ({', '.join(notes)})" if notes else points


def _id(tool_id: str) -> str:
    return shortened(inert(tool_id[:400]), 100)
