"""The packaged table of how informative each word is, and of the words nearest to it in meaning.

`scripts/build_related.py` writes it. The file is little-endian, in this order:
  u32, u32  the number of English stems, and the length of the next part
  UTF-8     the stems, a line each, English first
  u8 each   a stem's salience, in hundredths of a typical word's
  u8 each   its number of neighbours
  u16, u8   each neighbour's line number and nearness out of 255, stem after stem
"""

import struct
from collections.abc import Container
from functools import cache
from itertools import accumulate
from pathlib import Path

PATH = Path(__file__).parent / "data" / "related.bin"
HEADER = struct.Struct("<II")
NEIGHBOUR = struct.Struct("<HB")


class RelatedWords:
    """The table in `related.bin`. A stem's neighbours are decoded only when they are asked for."""

    def __init__(self, data: bytes) -> None:
        self._english, length = HEADER.unpack_from(data)
        end_of_text = HEADER.size + length
        self._stems = data[HEADER.size : end_of_text].decode().split("\n")
        count = len(self._stems)
        self._lines = dict(zip(self._stems, range(count), strict=True))
        self._saliences = data[end_of_text : end_of_text + count]
        self._starts = [0, *accumulate(data[end_of_text + count : end_of_text + 2 * count])]
        self._neighbours = data[end_of_text + 2 * count :]

    def is_english(self, stem: str) -> bool:
        """Whether the table lists the stem as English."""
        return stem in self._lines and self._lines[stem] < self._english

    def salience(self, stem: str) -> float | None:
        """How informative the stem is, where a typical word has 1, or None if it is not listed."""
        line = self._lines.get(stem)
        return None if line is None else self._saliences[line] / 100

    def neighbours(self, stem: str, among: Container[str]) -> list[tuple[str, float]]:
        """The stem's neighbours that are in `among`, with their nearness from 0 to 1."""
        line = self._lines.get(stem)
        if line is None:
            return []
        start, end = self._starts[line] * NEIGHBOUR.size, self._starts[line + 1] * NEIGHBOUR.size
        stems = self._stems
        return [
            (stems[other], nearness / 255)
            for other, nearness in NEIGHBOUR.iter_unpack(self._neighbours[start:end])
            if stems[other] in among
        ]


@cache
def related_words() -> RelatedWords:
    """The packaged table, which is read on first use."""
    return RelatedWords(PATH.read_bytes())
