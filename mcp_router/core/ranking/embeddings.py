"""The optional semantic half of the ranking: how similar each tool is to a text."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from statistics import median_low
from threading import Lock
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.core.language.words import split_chunk
from mcp_router.core.profile import ToolProfile

EmbedFn = Callable[[list[str]], Iterable[Iterable[float]]]
Vector = Sequence[float]
_Texts = tuple[str, ...]
"""What is embedded of one tool: its own text, and then its examples."""

_BATCH = 64
_LONGEST_TEXT = 2_000
_MOST_SPARE_VECTORS = 10_000


class EmbeddingError(Exception):
    """An `embed_fn` failed. Only the error's type is kept, as its message may hold an API key."""


class Embedder:
    """An `embed_fn`, and the vectors of the tools that it has embedded.

    Args:
        embed_fn: The user's function.
        on_fault: Called with the error's type after each failure. Without `on_fault`, a catalog
            embeds its tools when it is made, and a failure is raised there. With `on_fault`, the
            tools are embedded at the first query, and again at each query until that succeeds.
    """

    def __init__(self, embed_fn: EmbedFn, on_fault: Callable[[str], None] | None = None) -> None:
        self.on_fault = on_fault
        self._embed_fn = embed_fn
        self._known: dict[_Texts, Vector] = {}
        self._dimensions = 0
        self._lock = Lock()

    def __call__(self, texts: list[str]) -> list[Vector]:
        """A unit vector for each text."""
        vectors = []
        for start in range(0, len(texts), _BATCH):
            vectors += self._embed(texts[start : start + _BATCH])
        return vectors

    def of_tools(self, tools: Sequence[ToolProfile]) -> list[Vector]:
        """Each tool's vector: that of its own text, plus the mean of its examples' vectors."""
        wanted = list(map(_texts_of, tools))
        with self._lock:
            if len(self._known) > len(wanted) + _MOST_SPARE_VECTORS:
                self._known = {each: self._known[each] for each in wanted if each in self._known}
            new = [texts for texts in dict.fromkeys(wanted) if texts not in self._known]
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                vectors = iter(self([text for texts in batch for text in texts]))
                for texts in batch:
                    own, *examples = (next(vectors) for _ in texts)
                    self._known[texts] = array("f", _combined(own, examples))
            return [tuple(self._known[texts]) for texts in wanted]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

    def _embed(self, texts: list[str]) -> list[Vector]:
        returned = self._embed_fn(texts)
        try:
            vectors = [tuple(map(float, vector)) for vector in returned]
        except (TypeError, ValueError):
            raise InputError(
                "embed_fn: should take a list of texts, and return a vector of numbers for each"
            ) from None
        if len(vectors) != len(texts):
            raise InputError(f"embed_fn: returned {len(vectors)} vectors for {len(texts)} texts")
        self._dimensions = self._dimensions or len(vectors[0])
        if any(len(vector) != self._dimensions for vector in vectors):
            raise InputError("embed_fn: returned vectors of different lengths")
        return list(map(_unit, vectors))


class Embeddings:
    """The vectors of one catalog's tools."""

    def __init__(self, tools: Sequence[ToolProfile], embedder: Embedder) -> None:
        self._tools = tools
        self._embedder = embedder
        self._vectors = [] if embedder.on_fault else embedder.of_tools(tools)
        self._latest: tuple[list[str], list[Vector]] = [], []
        """The last query's texts and vectors. Callers often try one query under several floors."""

    def similarities(self, texts: list[str], competing: Sequence[int]) -> dict[str, list[float]]:
        """For each text, each tool's similarity: 0 up to the median tool's, and 1 if identical.

        Raises:
            EmbeddingError: The `embed_fn` failed.
        """
        try:
            self._vectors = self._vectors or self._embedder.of_tools(self._tools)
            latest = self._latest
            if latest[0] != texts:
                latest = texts, self._embedder(texts)
                self._latest = latest
        except Exception as error:  # the user's function may fail in any way
            if self._embedder.on_fault:
                self._embedder.on_fault(type(error).__name__)
            raise EmbeddingError(type(error).__name__) from None
        rows = (self._margins(query, competing) for query in latest[1])
        return dict(zip(texts, rows, strict=True))

    def _margins(self, query: Vector, competing: Sequence[int]) -> list[float]:
        cosines = {at: _cosine(query, self._vectors[at]) for at in competing}
        # Models differ widely in the cosine of unrelated texts. Measuring from the median tool
        # puts them all on one scale.
        usual = min(median_low(cosines.values()), 0.99) if len(cosines) > 1 else 0.0
        margins = [0.0] * len(self._vectors)
        for position, cosine in cosines.items():
            margins[position] = max(0.0, cosine - usual) / (1 - usual)
        return margins


def _texts_of(tool: ToolProfile) -> _Texts:
    label = " ".join([tool.server, tool.name, *tool.tags])[:_LONGEST_TEXT]
    if label.isascii():  # models read "get user" better than "getUser"
        label = " ".join(word for chunk in label.split() for _, word in split_chunk(chunk))
    examples = filter(str.strip, tool.examples)
    return tuple(text[:_LONGEST_TEXT] for text in (f"{label}: {tool.description}", *examples))


def _combined(own: Vector, examples: Sequence[Vector]) -> Vector:
    if not examples:
        return own
    mean = [sum(column) / len(examples) for column in zip(*examples, strict=True)]
    return _unit([a + b for a, b in zip(own, mean, strict=True)])


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    if not math.isfinite(length):
        raise InputError("embed_fn: returned a number that is not finite")
    return tuple(x / length for x in vector) if length else vector


def _cosine(unit: Vector, other: Vector) -> float:
    # math.dist is the one dot product that runs at C speed on Python 3.11.
    return 1 - math.dist(unit, other) ** 2 / 2 if any(unit) and any(other) else 0.0
