"""What callers use: a catalog, selecting from it, and asking why."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_json

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.text import counted
from mcp_router.common.validation import parse
from mcp_router.core.answer import Selection
from mcp_router.core.explanation import Explanation, explanation_of
from mcp_router.core.formats import fields_of
from mcp_router.core.index import CatalogIndex
from mcp_router.core.overrides import overridden, unmatched_warnings
from mcp_router.core.profile import Definition, ToolProfile, detached, listed, profiles
from mcp_router.core.ranking.embeddings import EmbedFn
from mcp_router.core.request import (
    DEFAULT_BUDGET_TOKENS,
    DEFAULT_MAX_TOOLS,
    DEFAULT_MIN_RELEVANCE,
    Detail,
    Request,
)
from mcp_router.core.select import select
from mcp_router.core.verdict import Verdict
from mcp_router.core.wording import selection_of
from mcp_router.files.catalog import read_tools
from mcp_router.files.settings import load_overrides

_CACHED_LISTS = 4

OverridesSource = Mapping[str, Any] | str | PathLike[str] | None


class Catalog:
    """Tools, indexed once. It is immutable, can be pickled, and can be shared between threads.

    It has a length, and yields its tools as `ToolProfile`s in the order of their ids. `id in
    catalog` and `catalog[id]` look one up. Schemas are copied on the way in and on the way out.

    Args:
        tools: `ToolProfile`s, or tools as MCP, a model's API or an agent framework defines them.
            Of those that share an id the first counts, and answers reject the rest as duplicates.
        embed_fn: A function from a list of texts to their vectors, whose similarity is then
            blended into the ranking.
        phrasebook: Whether tools of well-known servers get the examples that come with the package.
        overrides: Your own word on tools, or the path of a file that holds it. A key is an id, a
            name or a glob pattern. Its `examples`, `tags` and `permissions` add to the tool's, and
            its `description`, `enabled`, `fallback_id` and `tokens` replace them. A key that
            matches no tool gets a `UserWarning`.

    Raises:
        InputError: A tool or an override is not valid. The message names it, and the field.

    >>> catalog = Catalog([{"name": "nap"}], overrides={"nap": {"examples": ["I am sleepy"]}})
    >>> select_tools("so sleepy today", catalog).selected[0].matched
    {'sleepy': 'sleepy (example)'}
    """

    def __init__(
        self,
        tools: Iterable[Definition],
        *,
        embed_fn: EmbedFn | None = None,
        phrasebook: bool = True,
        overrides: OverridesSource = None,
    ) -> None:
        if not isinstance(phrasebook, bool):
            raise InputError(f"phrasebook: should be True or False (got {quoted(phrasebook)})")
        validated = profiles(
            detached(t) if isinstance(t, ToolProfile) else t for t in listed(tools)
        )
        if overrides:
            with located("overrides"):
                written = load_overrides(overrides, Path())
            validated, unmatched = overridden(validated, written)
            for warning in unmatched_warnings(unmatched, written):
                warnings.warn(warning, stacklevel=2)
        self._options: dict[str, Any] = {"embed_fn": embed_fn, "phrasebook": phrasebook}
        self.index = CatalogIndex(validated, phrasebook=phrasebook, embed_fn=embed_fn)
        """Internal: what the rest of this package selects from. It may change in any release."""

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
            phrasebook: The same.
            overrides: The same.

        Returns:
            One catalog of all their tools.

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
        return len(self.index.tools)

    def __iter__(self) -> Iterator[ToolProfile]:
        return map(detached, self.index.tools)

    def __contains__(self, tool_id: object) -> bool:
        return tool_id in self.index.positions

    def __getitem__(self, tool_id: str) -> ToolProfile:
        return detached(self.index.tools[self.index.positions[tool_id]])

    def __repr__(self) -> str:
        return f"<Catalog of {counted(len(self), 'tool')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The index is rebuilt, as it is larger than the tools and differs between releases.
        tools = [*self.index.given, *self.index.duplicates]
        return partial(type(self), **self._options), (tools,)


def select_tools(
    query: str,
    tools: Catalog | Iterable[Definition],
    *,
    max_tools: int = DEFAULT_MAX_TOOLS,
    budget_tokens: int = DEFAULT_BUDGET_TOKENS,
    min_relevance: float = DEFAULT_MIN_RELEVANCE,
    required_permissions: str | Sequence[str] = (),
    forbidden_permissions: str | Sequence[str] = (),
    failed_tool_id: str | None = None,
    no_fallback: bool = False,
    scope: str = "default",
    omit_rejected: bool = False,
    extra_stopwords: str | Sequence[str] = (),
    aliases: Mapping[str, str | Sequence[str]] | None = None,
    history: Sequence[object] = (),
    used: Sequence[str] = (),
    pinned: str | Sequence[str] = (),
    detail: Detail = "schema",
    chat: bool = False,
) -> Selection:
    """Pick the tools that a query needs, best first, and say why each other was rejected.

    Wherever an argument names a tool, its id, `server__tool` and its bare name all do.

    Args:
        query: What is about to be done. Join steps with "then". A tool's name puts it first.
        tools: A `Catalog`, or what one takes. The last few lists stay indexed.
        max_tools: The most tools to keep.
        budget_tokens: The most that they may cost. A tool too large for what is left is skipped.
        min_relevance: The floor, from 0.0 to 1.0. Raise it to abstain more and keep fewer.
        required_permissions: Keep only tools that declare all of these.
        forbidden_permissions: Reject tools that declare any of these. MCP's `destructiveHint`
            declares `destructive`.
        failed_tool_id: A tool that failed. The answer is then one replacement for it.
        no_fallback: Give no fallback preview, and no replacement.
        scope: Only tools of this scope compete.
        omit_rejected: Leave `rejected` empty.
        extra_stopwords: Words of the query to ignore.
        aliases: Your own like words, such as `{"deal": ["opportunity"]}`. They hold both ways.
        history: The messages before the query, oldest first: texts, or chat messages with a
            `role` and `content`. A query that refers to the last two leans on them.
        used: The ids of the tools called so far, oldest first.
        pinned: Ids to keep first whatever the query, within policy and the two ceilings.
        detail: `"signature"` gives each choice a one-line signature, and charges the budget for
            that instead of its schema.
        chat: The query is a person's message, and may need no tool. If it seems not to, every
            relevance is lowered. The order stays as it is.

    Returns:
        The tools kept, or an abstention if none fits.

    Raises:
        InputError: An argument or a tool is not valid. The message names it.

    >>> tools = [{"name": "create_issue"}, {"name": "send_email"}]
    >>> [choice.id for choice in select_tools("open a ticket", tools).selected]
    ['create_issue']
    >>> history = ["The build is red.", "Shall I send an email to the team?"]
    >>> select_tools("yes, go ahead", tools, history=history).selected[0].id
    'send_email'
    """
    given, defaults = locals(), select_tools.__kwdefaults__ or {}
    # A default needs no checking, and checking them all would be a tenth of a call's time.
    members = {name: given[name] for name in defaults if given[name] is not defaults[name]}
    return selection_of(_verdict({"query": query, **members}, tools))


def explain(
    query: str, tools: Catalog | Iterable[Definition], tool_id: str, **members: Any
) -> Explanation:
    """Say why one tool got its score, and what kept it out, beside the tool that came first.

    Args:
        query: As for `select_tools`.
        tools: The same.
        tool_id: The tool to explain.
        **members: Any other arguments of `select_tools`.

    Returns:
        Its `rank`, `score` and `relevance`; the `reason` that it was rejected, or None; the
        `words` whose points, times the `factors`, plus the `bonus`, make up the score; and the same
        for the `winner`.

    Raises:
        InputError: The catalog has no such tool, or an argument is not valid.

    >>> tools = [{"name": "create_issue"}, {"name": "get_issue"}]
    >>> why = explain("open a ticket", tools, "get_issue")
    >>> why.rank, why.winner.id, [(each.word, each.met) for each in why.winner.words]
    (2, 'create_issue', [('open', 'create'), ('ticket', 'issue')])
    """
    return explanation_of(_verdict({**members, "query": query}, tools), tool_id)


def _verdict(members: dict[str, Any], tools: Catalog | Iterable[Definition]) -> Verdict:
    request = parse(Request, members)
    catalog = tools if isinstance(tools, Catalog) else _indexed(tools)
    return select(request, catalog.index)


def _indexed(tools: Iterable[Definition]) -> Catalog:
    """A catalog of the tools, which is the same one as last time if they have not changed."""
    definitions = listed(tools)
    try:
        fields = [
            each if isinstance(each, dict | ToolProfile) else fields_of(each)
            for each in definitions
        ]
        content = to_json(fields, fallback=repr)
    except ValueError:  # indexing says what is wrong with them, if anything is
        return Catalog(definitions)
    return _catalog_of(_ToolList(content, definitions))


@dataclass(frozen=True)
class _ToolList:
    content: bytes
    definitions: list[Definition] = field(compare=False)


@lru_cache(_CACHED_LISTS)
def _catalog_of(tools: _ToolList) -> Catalog:
    catalog = Catalog(tools.definitions)
    tools.definitions.clear()  # the cache keeps its key, and must not keep the caller's objects
    return catalog
