"""A router's `embed_fn`, plain or async, as the plain function that a catalog takes."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence

Vectors = Iterable[Iterable[float]]
AnyEmbedFn = Callable[[list[str]], Vectors | Awaitable[Vectors]]


class Embedder:
    """Calls a plain or async function from a worker thread, and never for a tool that it knows."""

    def __init__(
        self,
        embed_fn: AnyEmbedFn,
        loop: asyncio.AbstractEventLoop,
        known: dict[str, Sequence[float]],
    ) -> None:
        self._embed_fn, self._loop, self._known = embed_fn, loop, known
        self._recorded: dict[str, Sequence[float]] | None = {}

    def __call__(self, texts: list[str]) -> list[Sequence[float]]:
        vectors = {text: self._known[text] for text in texts if text in self._known}
        if new := [text for text in texts if text not in vectors]:
            returned = self._embed_fn(new)
            if inspect.isawaitable(returned):
                returned = asyncio.run_coroutine_threadsafe(_awaited(returned), self._loop).result()
            vectors.update(zip(new, map(tuple, returned), strict=True))
        if self._recorded is not None:
            self._recorded.update(vectors)
        return [vectors[text] for text in texts]

    def stop_recording(self) -> dict[str, Sequence[float]]:
        """The tools' vectors. Those of queries, which follow, must not pile up."""
        recorded, self._recorded, self._known = self._recorded, None, {}
        return recorded or {}


async def _awaited(vectors: Awaitable[Vectors]) -> Vectors:
    return await vectors
