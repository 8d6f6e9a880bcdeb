"""Finding the words that are one letter away from a misspelt one."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from mcp_router.common.names import one_slip_apart

# Shorter words are one letter from too many others.
_LENGTHS = range(5, 25)
_SHORTEST_STEM = 3
_EDGE = 2


class Speller:
    """Corrects a word to those stems of a catalog that are one typing error away."""

    def __init__(self, stems: Collection[str]) -> None:
        # One typing error leaves a word's first two letters or its last two as they were.
        self._by_edge: dict[str, list[str]] = defaultdict(list)
        self._stems = stems
        for stem in stems:
            if len(stem) + 1 in _LENGTHS and stem.isalpha():
                self._by_edge[f"{stem[:_EDGE]}-"].append(stem)
                self._by_edge[f"-{stem[-_EDGE:]}"].append(stem)

    def corrections(self, word: str) -> list[str]:
        """The stems of which the word may be a misspelling."""
        if _SHORTEST_STEM <= len(word) < _LENGTHS.start:
            return sorted({stem for stem in _likeliest_slips(word) if stem in self._stems})
        if len(word) not in _LENGTHS or not word.isalpha():
            return []
        edges = f"{word[:_EDGE]}-", f"-{word[-_EDGE:]}"
        near = (stem for edge in edges for stem in self._by_edge.get(edge, ()))
        return sorted({stem for stem in near if one_slip_apart(word, stem)})


def _likeliest_slips(word: str) -> Iterator[str]:
    """The word with a letter doubled, or with two swapped. "Isues" has the stem "isu"."""
    for at in range(1, len(word)):
        yield word[:at] + word[at] + word[at:]
        yield word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :]
