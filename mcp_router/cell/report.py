"""A selection as a person reads it."""

from collections import defaultdict
from collections.abc import Sequence

from mcp_router.api import Catalog
from mcp_router.common.text import inert, shortened
from mcp_router.core.answer import Choice, Selection

_BOLD, _DIM, _GREEN, _YELLOW = "1", "2", "32", "33"
_BAR_WIDTH = 20
_LINE_WIDTH = 88
_NAMED_PER_CAUSE = 5
_ABSTENTIONS = {
    "no_candidate": "No tool fits.",
    "no_fallback": "No tool can replace the one that failed.",
    "fallback_disabled": "A tool failed, and fallbacks are turned off.",
}


def catalog_line(paths: Sequence[str], catalog: Catalog) -> str:
    source = ", ".join("standard input" if path == "-" else path for path in paths)
    return f"{source or 'the demo catalog'} ({len(catalog)} tool{'s' * (len(catalog) != 1)})"


def report(query: str, source: str, answer: Selection, budget: int, colour: bool = False) -> str:
    """Plain text, in which the only escape codes are our own colours."""
    lines = [
        (_BOLD, f"Query     {shortened(query, _LINE_WIDTH)}"),
        (_DIM, f"Catalog   {source}"),
        ("", ""),
        *_verdict(answer),
        ("", ""),
        ("", _budget(answer.total_tokens, budget)),
    ]
    if answer.fallback:
        lines.append(("", f"Fallback  {_id(answer.fallback.id)} ({answer.fallback.reasons[0]})"))
    lines += [(_DIM, line) for line in _rejections(answer)]
    return "\n".join(
        f"\x1b[{style}m{inert(text)}\x1b[0m" if colour and style else inert(text)
        for style, text in lines
    )


def _verdict(answer: Selection) -> list[tuple[str, str]]:
    lines = [(_YELLOW, _ABSTENTIONS[answer.abstain_reason])] if answer.abstain_reason else []
    width = max((len(_id(choice.id)) for choice in answer.selected), default=0)
    for rank, choice in enumerate(answer.selected, 1):
        figures = f"score {choice.score:.2f}  {choice.tokens:4} tokens"
        lines.append((_GREEN, f"{rank:2}. {_id(choice.id):{width}}  {figures}"))
        lines.append((_DIM, f"    {_evidence(choice)}"))
    for reason in answer.reasons:
        kind, _, detail = reason.partition(":")
        if kind == "failed":
            lines.append(("", f"The tool that failed: {_id(detail)}"))
        elif kind == "unmatched":
            lines.append(("", f"Nothing matched: {detail.replace(',', ', ')}"))
        elif kind == "best_over_budget":
            tool, _, cost = detail.rpartition(":tokens=")
            lines.append(
                (_YELLOW, f"The best match is over the budget: {_id(tool)}, {cost} tokens")
            )
    return lines


def _evidence(choice: Choice) -> str:
    pairs = [word if word == met else f"{word} ~ {met}" for word, met in choice.matched.items()]
    return shortened("matched " + (", ".join(pairs) or "no word"), _LINE_WIDTH)


def _budget(used: int, budget: int) -> str:
    filled = -(-used * _BAR_WIDTH // budget)
    return f"Budget    [{'#' * filled:.<{_BAR_WIDTH}}] {used} of {budget} tokens"


def _rejections(answer: Selection) -> list[str]:
    by_cause = defaultdict(list)
    for rejection in answer.rejected:
        by_cause[rejection.reason].append(rejection.id)
    lines: list[str] = []
    for cause, ids in by_cause.items():
        named = [_id(tool) for tool in ids[:_NAMED_PER_CAUSE]]
        while len(named) > 1 and len(", ".join(named)) > _LINE_WIDTH - 18:
            named.pop()
        rest = ", ..." * (len(named) < len(ids))
        heading = "" if lines else "Rejected"
        lines.append(f"{heading:10}{cause} ({len(ids)}): {', '.join(named)}{rest}")
    return lines


def _id(tool_id: str) -> str:
    return shortened(inert(tool_id[:400]), 100)
