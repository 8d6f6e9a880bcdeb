"""What callers use: a catalog, and selecting from it."""

from os import PathLike
from typing import Self

from mcp_router import core
from mcp_router.core import select_tools as select_tools
from mcp_router.core.embeddings import EmbedFn
from mcp_router.files.catalog import read_tools


class Catalog(core.Catalog):
    """Tools, indexed once. Immutable, and safe to share between threads.

    `embed_fn` maps a list of texts to their vectors; its similarity is blended into the ranking.
    """

    @classmethod
    def load(cls, *paths: str | PathLike[str], embed_fn: EmbedFn | None = None) -> Self:
        """Read JSON files of tools, or folders of them. A file's stem names its tools' server."""
        return cls(read_tools(paths), embed_fn=embed_fn)
