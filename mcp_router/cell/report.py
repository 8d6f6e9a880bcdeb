"""Formatting a selection, or the explanation of one tool's score, for a person to read."""

import math
from collections import defaultdict
from collections.abc import Iterable

from mcp_router.common.text import inert, shortened
from mcp_router.core.answer import Choice, Rejection
from mcp_router.core.budget import Kept
from mcp_router.core.explanation import Explanation
from mcp_router.core.remarks import Remark, remarks_on, shown_id
from mcp_router.core.verdict import Verdict
from mcp_router.core.wording import selection_of

_BOLD, _DIM, _GREEN, _YELLOW = "1", "2", "32", "33"
_BAR_WIDTH = 20
_LINE_WIDTH = 88
_NAMED_PER_CAUSE = 5

Line = tuple[str, str]
"""An ANSI style code, which may be empty, and the line's text."""


def report(verdict: Verdict, source: str, colour: bool = False) -> str:
    """The tools kept, their cost, and the rejections. `source` says where the tools are from."""
    answer = selection_of(verdict)
    request = verdict.request
    lines = _heading(request.query, source)
    width = max((len(shown_id(choice.id)) for choice in answer.selected), default=0)
    for rank, (choice, kept) in enumerate(zip(answer.selected, verdict.filling.kept, strict=True)):
        figures = _figures(kept, verdict)
        lines.append((_GREEN, f"{rank + 1:2}. {shown_id(choice.id):{width}}  {figures}"))
        lines.append((_DIM, f"    {_matched(choice)}"))
    if request.failed_tool_id:
        lines.append(("", f"The tool that failed: {shown_id(request.failed_tool_id)}"))
    lines += [(_YELLOW, _sentence(remark, verdict)) for remark in remarks_on(verdict)]

    used = answer.total_tokens
    budget = request.budget_tokens
    bar = "#" * math.ceil(used * _BAR_WIDTH / budget)
    lines += [("", ""), ("", f"Budget    [{bar:.<{_BAR_WIDTH}}] {used} of {budget} tokens")]
    if fallback := answer.fallback:
        lines.append(("", f"Fallback  {shown_id(fallback.id)} ({fallback.reasons[0]})"))
    lines += [(_DIM, line) for line in _rejections(answer.rejected)]
    return _text(lines, colour)


def why_report(query: str, source: str, why: Explanation, colour: bool = False) -> str:
    """Why a tool was or was not chosen, with the parts of its score beside the winner's."""
    verdict, *table = str(why).split("\n")
    lines = [*_heading(query, source), (_YELLOW if why.reason else _GREEN, verdict)]
    return _text(lines + [("", line) for line in table], colour)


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


def _figures(kept: Kept, verdict: Verdict) -> str:
    figures = f"score {kept.ranked.score:.2f}  {kept.tokens:4} tokens"
    if kept.as_signature and verdict.request.detail != "signature":
        figures += f"  as its signature, of {kept.tool.tokens} in full"
    if kept.is_pinned:
        figures += "  pinned"
    if kept.ranked.look_up_for is not None:
        served = verdict.index.tools[kept.ranked.look_up_for]
        figures += f"  finds an id for {shown_id(served.name)}"
    return figures


def _matched(choice: Choice) -> str:
    pairs = [word if word == met else f"{word} ~ {met}" for word, met in choice.matched.items()]
    return shortened(f"matched {', '.join(pairs) or 'no word'}", _LINE_WIDTH)


def _sentence(remark: Remark, verdict: Verdict) -> str:
    """The remark's sentence. If no tool fits, the nearest tool is named too."""
    if remark.code == "no_candidate" and not verdict.filling.over_budget:
        nearest = next(verdict.ranking.above(0.0), None)
        if nearest and nearest.score:
            tool = verdict.index.tools[nearest.position]
            return f"{remark.sentence} The nearest is {shown_id(tool.id)}."
    return remark.sentence


def _rejections(rejections: Iterable[Rejection]) -> list[str]:
    by_cause = defaultdict(list)
    for rejection in rejections:
        by_cause[rejection.reason].append(rejection.id)
    lines: list[str] = []
    for cause, ids in by_cause.items():
        named = [shown_id(tool) for tool in ids[:_NAMED_PER_CAUSE]]
        while len(named) > 1 and len(", ".join(named)) > _LINE_WIDTH - 18:
            named.pop()
        if len(named) < len(ids):
            named.append("...")
        heading = "" if lines else "Rejected"
        lines.append(f"{heading:10}{cause} ({len(ids)}): {', '.join(named)}")
    return lines
