"""Showing the ranking's work in the words of the query and the tool."""

from collections.abc import Container, Sequence

from mcp_router.core import weights
from mcp_router.core.index import Index
from mcp_router.core.query import Step

_LONGEST_WORD = 60
_MOST_MATCHED, _MOST_UNMATCHED = 24, 12
_WORTH_SHOWING = 0.15  # fainter likenesses would bury the evidence that counts


def matched(steps: Sequence[Step], index: Index, position: int) -> dict[str, str]:
    """The query's words, each with the word of this tool that it met most closely."""
    written = index.documents[position].written
    pairs: dict[str, str] = {}
    for step in steps:
        for stem, word in step.written.items():
            for other, closeness in index.meetings[stem].met:
                if other in written and closeness >= _WORTH_SHOWING:
                    pairs.setdefault(word[:_LONGEST_WORD], written[other][:_LONGEST_WORD])
                    break
            if len(pairs) == _MOST_MATCHED:
                return pairs
    return pairs


def unmatched(steps: Sequence[Step], index: Index, excluded: Container[int]) -> list[str]:
    """The query's words that no competing tool has, or has a close word for."""
    is_met: dict[str, bool] = {}
    for step in steps:
        for stem, word in step.written.items():
            is_met[word] = is_met.get(word) or any(
                closeness >= weights.MEANS and index.has(other, outside=excluded)
                for other, closeness in index.meetings[stem].met
            )
    return [word[:_LONGEST_WORD] for word, met in is_met.items() if not met][:_MOST_UNMATCHED]
