"""A verdict, or one tool's explanation, as a person reads it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import starmap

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
    "not_granted": "it needs a permission that is not granted",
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
    texts = []
    for style, text in lines:
        text = inert(text)
        if colour and style:
            text = f"\x1b[{style}m{text}\x1b[0m"
        texts.append(text)
    return "\n".join(texts)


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
        words = ", ".join(starmap(_pair, verdict.matched(kept.ranked.position).items()))
        lines.append((_GREEN, f"{rank:2}. {_id(kept.tool.id):{width}}  {figures}"))
        lines.append((_DIM, "    " + shortened(f"matched {words or 'no word'}", _LINE_WIDTH)))
    return lines


def _pair(word: str, met: str) -> str:
    return word if word == met else f"{word} ~ {met}"


def _remarks(verdict: Verdict) -> list[Line]:
    lines = []
    if verdict.abstain_reason:
        text = _ABSTENTIONS[verdict.abstain_reason]
        is_miss = verdict.abstain_reason == "no_candidate" and not verdict.over_budget
        if is_miss and (nearest := verdict.nearest()):
            text += f" The nearest is {_id(nearest.id)}."
        lines.append((_YELLOW, text))
    if failed := verdict.request.failed_tool_id:
        lines.append(("", f"The tool that failed: {_id(failed)}"))
    if large := verdict.over_budget:
        cost = f"{_id(large.tool.id)}, {large.tokens} tokens"
        lines.append((_YELLOW, f"The best match is over the budget: {cost}"))
    elif not verdict.best and (words := verdict.words_against()):
        lines.append(("", f"It seems to need no tool, going by: {', '.join(words)}"))
    elif not failed and not verdict.best and (words := verdict.unmatched()):
        lines.append(("", f"Nothing matched: {', '.join(words)}"))
    for pin in verdict.unknown_pins:
        lines.append((_YELLOW, f"Pinned, but not in the catalog: {_id(pin)}"))
    return lines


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
    """A column for each tool. The winner, which is the last, sets the order of the rows."""
    words: list[str] = []
    factors: list[str] = []
    for tool in reversed(tools):
        words += [each.word for each in tool.words]
        factors += tool.factors
    labels = ["", *(f"+ {shortened(word, 30)}" for word in dict.fromkeys(words)), "  candidate"]
    labels += [f"x {name}" for name in dict.fromkeys(factors)]
    has_bonus = any(tool.bonus for tool in tools)
    if has_bonus:
        is_look_up = any(tool.look_up_for for tool in tools)
        labels.append("+ as a look-up" if is_look_up else "+ called by name")
    columns = [[*labels, "= score", "  relevance"]]

    for tool in tools:
        column = [_id(tool.id)]
        for word in dict.fromkeys(words):
            gave = [_points(each) for each in tool.words if each.word == word]
            column.append(", ".join(gave) or "-")
        column.append("yes" if tool.is_candidate else "no")
        numbers = [tool.factors.get(name, 1) for name in dict.fromkeys(factors)]
        if has_bonus:
            numbers.append(tool.bonus)
        for number in (*numbers, tool.score, tool.relevance):
            column.append(f"{number:.3f}")
        columns.append(column)
    return [list(row) for row in zip(*columns, strict=True)]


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
