"""`Catalog`, which indexes a list of tools once, and a cache of recently used catalogs."""

import logging
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.recent import Recent
from mcp_router.common.text import counted
from mcp_router.core.index import CatalogIndex
from mcp_router.core.overrides import checked_overrides
from mcp_router.core.profile import Definition, ToolProfile, detached, profiles
from mcp_router.core.ranking.embeddings import Embedder, EmbedFn
from mcp_router.files.catalog import read_tools, tools_in
from mcp_router.files.settings import load_overrides

logger = logging.getLogger("mcp_router")

OverridesSource = Mapping[str, Any] | str | PathLike[str] | None
Tools = Iterable[Definition] | Any
"""A list of tools, an MCP `ListToolsResult` or an OpenAPI document."""


class Catalog:
    """Tools, indexed once. A catalog is immutable, can be pickled, and is thread-safe.

    It has a length, and yields its tools as `ToolProfile`s in the order of their ids. `name in
    catalog` and `catalog[name]` look a tool up by its id, by `server__tool`, or by a bare name that
    only one server has. Schemas are copied on the way in and on the way out.

    Args:
        tools: `ToolProfile`s, or tools as MCP, a model's API or an agent framework defines them.
            An MCP `ListToolsResult`, or an OpenAPI document as a dict, will do too. Where tools
            share an id the first is used, and answers reject the rest as duplicates.
        embed_fn: A function from a list of texts to their vectors. A tool's similarity to the
            query is then added to its score. A pickled catalog keeps its vectors.
        phrasebook: Whether tools of well-known servers get the examples that come with the package.
        overrides: Your own changes to tools, or the path of a file that holds them. A key is an id,
            a name or a glob pattern. Its `examples`, `tags` and `permissions` add to the tool's,
            and its `description`, `enabled`, `fallback_id` and `tokens` replace them. A key that
            matches no tool gets a `UserWarning`.

    Raises:
        InputError: A tool or an override is not valid, or an override that restricts a tool
            misspells the tool's name. The message names the tool and the field.

    >>> from mcp_router import select_tools
    >>> catalog = Catalog([{"name": "nap"}], overrides={"nap": {"examples": ["I am sleepy"]}})
    >>> select_tools("so sleepy today", catalog).selected[0].matched
    {'sleepy': 'sleepy (example)'}
    """

    def __init__(
        self,
        tools: Tools,
        *,
        embed_fn: EmbedFn | None = None,
        phrasebook: bool = True,
        overrides: OverridesSource = None,
    ) -> None:
        if not isinstance(phrasebook, bool):
            raise InputError(f"phrasebook: should be True or False (got {quoted(phrasebook)})")
        validated = profiles(map(_own_copy, tools_in(tools)))
        if overrides:
            with located("overrides"):
                written = load_overrides(overrides, Path())
            validated, unmatched_warnings = checked_overrides(validated, written)
            for warning in unmatched_warnings:
                warnings.warn(warning, stacklevel=2)
        embedder = None
        if isinstance(embed_fn, Embedder):
            embedder = embed_fn
        elif embed_fn is not None:
            embedder = Embedder(embed_fn)
        self._options: dict[str, Any] = {"embed_fn": embedder, "phrasebook": phrasebook}
        self._index = CatalogIndex(validated, phrasebook=phrasebook, embedder=embedder)

    @classmethod
    def load(
        cls,
        *paths: str | PathLike[str],
        embed_fn: EmbedFn | None = None,
        phrasebook: bool = True,
        overrides: OverridesSource = None,
    ) -> Self:
        """Read a catalog from files.

        Args:
            *paths: Files of tools, or folders of them. A file's stem names its tools' server.
            embed_fn: As for `Catalog`.
            phrasebook: As for `Catalog`.
            overrides: As for `Catalog`.

        Returns:
            One catalog of the tools in all the files.

        Raises:
            InputError: A file cannot be read, or a tool in it is not valid.

        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "mail.json").write_text('[{"name": "send"}]')
        ...     [tool.id for tool in Catalog.load(folder)]
        ['mail/send']
        """
        return cls(read_tools(paths), embed_fn=embed_fn, phrasebook=phrasebook, overrides=overrides)

    def __len__(self) -> int:
        return len(self._index.tools)

    def __iter__(self) -> Iterator[ToolProfile]:
        return map(detached, self._index.tools)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and len(self._index.named(name)) == 1

    def __getitem__(self, name: str) -> ToolProfile:
        try:
            return detached(self._index.tools[self._index.find(str(name))])
        except InputError as error:
            raise KeyError(str(error)) from None

    def __repr__(self) -> str:
        return f"<Catalog of {counted(len(self), 'tool')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The index is rebuilt, as it is larger than the tools and differs between releases.
        tools = [*self._index.given, *self._index.duplicates]
        return partial(type(self), **self._options), (tools,)


def index_of(catalog: Catalog) -> CatalogIndex:
    """A catalog's index, which is private to this package."""
    return catalog._index


class CatalogCache:
    """The catalogs of the last few lists of tools, so that the same list is indexed only once.

    The catalogs share their vectors, so a changed list embeds only its changed tools. If `embed_fn`
    fails, a warning is logged, and that query is matched by its words alone.
    """

    def __init__(
        self, size: int = 4, embed_fn: EmbedFn | None = None, *, phrasebook: bool = True
    ) -> None:
        self._phrasebook = phrasebook
        self._embedder = None if embed_fn is None else Embedder(embed_fn, self._warn)
        self._catalogs = Recent[Catalog](size)
        self._warned: set[str] = set()

    def get(self, key: Hashable, tools: Callable[[], Iterable[Definition]]) -> Catalog:
        """The catalog cached under `key`. `tools` is called only if there is none yet."""
        index = partial(Catalog, embed_fn=self._embedder, phrasebook=self._phrasebook)
        return self._catalogs.get(key, lambda: index(tools()))

    def ready(self, key: Hashable) -> Catalog | None:
        """The catalog cached under `key`, or None if it is absent or still being indexed."""
        return self._catalogs.ready(key)

    def _warn(self, fault: str) -> None:
        if fault not in self._warned:
            self._warned.add(fault)
            logger.warning(
                "embed_fn failed (%s), so only words are matched. It should take a list of texts, "
                "and return a vector for each.",
                fault,
            )


def _own_copy(tool: Definition) -> Definition:
    return detached(tool) if isinstance(tool, ToolProfile) else tool
