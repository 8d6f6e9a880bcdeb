"""Keeping the index that searches use in step with the servers and the usage log."""

import asyncio
from collections.abc import Mapping, Sequence

from mcp_router.api import Catalog
from mcp_router.core.overrides import with_usage
from mcp_router.core.profile import ToolProfile
from mcp_router.router.embedder import AnyEmbedFn, Embedder
from mcp_router.router.usage import UsageLog

_Examples = Mapping[str, Sequence[str]]


class Indexer:
    """Keeps the catalog of the latest tools. Its work is done off the event loop."""

    def __init__(
        self, embed_fn: AnyEmbedFn | None, phrasebook: bool, usage: UsageLog | None
    ) -> None:
        self.embedding_failed = False
        """Whether the latest catalog had to do without `embed_fn`. The next search tries again."""
        self._embed_fn, self._phrasebook, self._usage = embed_fn, phrasebook, usage
        self._indexing = asyncio.Lock()
        self._indexed: tuple[object, _Examples, Catalog] | None = None
        self._vectors: dict[str, Sequence[float]] = {}

    async def catalog(self, version: object, tools: Sequence[ToolProfile]) -> Catalog:
        """The tools, with what the usage log has taught. They differ only if `version` does."""
        async with self._indexing:
            learnt = await self._usage.examples() if self._usage else {}
            if not self._indexed or self._indexed[:2] != (version, learnt) or self.embedding_failed:
                loop = asyncio.get_running_loop()
                catalog = await asyncio.to_thread(self._index, tools, learnt, loop)
                self._indexed = version, learnt, catalog
            return self._indexed[2]

    def _index(
        self, tools: Sequence[ToolProfile], learnt: _Examples, loop: asyncio.AbstractEventLoop
    ) -> Catalog:
        tools = with_usage(tools, learnt)
        if self._embed_fn is None:
            return Catalog(tools, phrasebook=self._phrasebook)
        embed = Embedder(self._embed_fn, loop, self._vectors)
        try:
            catalog = Catalog(tools, embed_fn=embed, phrasebook=self._phrasebook)
        except Exception:  # the caller's function may fail in any way
            self.embedding_failed = True
            return Catalog(tools, phrasebook=self._phrasebook)
        self._vectors, self.embedding_failed = embed.stop_recording(), False
        return catalog
