"""The optional semantic half of the ranking."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import median_low

from mcp_router.common.errors import InputError
from mcp_router.core.language.words import split_chunk
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.weights import Weights

EmbedFn = Callable[[list[str]], Iterable[Iterable[float]]]
Vector = tuple[float, ...]

_BATCH = 64
_LONGEST_TEXT = 2_000


class Embeddings:
    """A catalog's vectors, and the function that made them."""

    def __init__(self, tools: Sequence[ToolProfile], embed_fn: EmbedFn) -> None:
        self._embed_fn = embed_fn
        self._vectors: list[Vector] = []
        texts = [_text_of(tool) for tool in tools]
        for start in range(0, len(texts), _BATCH):
            self._vectors += self._embed(texts[start : start + _BATCH])

    def similarities(self, texts: list[str], competing: Sequence[int]) -> list[list[float]]:
        """How far each tool stands out for each text: 0 is the median tool, 1 the text itself.

        Models differ widely in the cosine of unrelated texts. Measuring from the median puts
        them all on one scale.
        """
        rows = []
        for vector in self._embed(texts):
            cosines = {at: _cosine(vector, self._vectors[at]) for at in competing}
            usual = min(median_low(cosines.values()), 0.99) if len(cosines) > 1 else 0.0
            above = (cosines.get(at, usual) - usual for at in range(len(self._vectors)))
            rows.append([max(0.0, margin) / (1 - usual) for margin in above])
        return rows

    def _embed(self, texts: list[str]) -> list[Vector]:
        returned = self._embed_fn(texts)
        try:
            vectors = [tuple(map(float, vector)) for vector in returned]
        except (TypeError, ValueError):
            raise InputError("embed_fn: should return a vector of numbers for each text") from None
        if len(vectors) != len(texts):
            raise InputError(f"embed_fn: returned {len(vectors)} vectors for {len(texts)} texts")
        if len({len(vector) for vector in vectors + self._vectors[:1]}) > 1:
            raise InputError("embed_fn: returned vectors of different lengths")
        return [_unit(vector) for vector in vectors]


def blended(bm25: list[float], similarities: Sequence[float], weights: Weights) -> list[float]:
    """A full similarity counts as a full fit, or as the best BM25F if that is more."""
    scale = weights.semantic * max(weights.full_fit, *bm25) / weights.full_similarity
    lexical = 1 - weights.semantic
    return [lexical * a + scale * b for a, b in zip(bm25, similarities, strict=True)]


def _text_of(tool: ToolProfile) -> str:
    label = " ".join([tool.server, tool.name, *tool.tags])[:_LONGEST_TEXT]
    if label.isascii():  # models read "get user" better than "getUser"
        label = " ".join(word for chunk in label.split() for _, word in split_chunk(chunk))
    return f"{label}: {tool.description}"[:_LONGEST_TEXT]


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    if not math.isfinite(length):
        raise InputError("embed_fn: returned a number that is not finite")
    return tuple(x / length for x in vector) if length else vector


def _cosine(unit: Vector, other: Vector) -> float:
    # math.dist is the one dot product that runs at C speed on Python 3.11.
    return 1 - math.dist(unit, other) ** 2 / 2 if any(unit) and any(other) else 0.0
