"""The public functions `select_tools` and `explain`."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from mcp_router.catalog import Catalog, CatalogCache, Tools, index_of
from mcp_router.common.validation import parse
from mcp_router.core.answer import Selection
from mcp_router.core.explanation import Explanation, explanation_of
from mcp_router.core.formats import fields_of
from mcp_router.core.profile import ToolProfile
from mcp_router.core.request import (
    DEFAULT_BUDGET_TOKENS,
    DEFAULT_MAX_TOOLS,
    DEFAULT_MIN_RELEVANCE,
    Detail,
    Request,
)
from mcp_router.core.select import select
from mcp_router.core.wording import selection_of
from mcp_router.files.catalog import tools_in

_recent_lists = CatalogCache()


def select_tools(
    query: str,
    tools: Catalog | Tools,
    *,
    max_tools: int = DEFAULT_MAX_TOOLS,
    budget_tokens: int = DEFAULT_BUDGET_TOKENS,
    min_relevance: float = DEFAULT_MIN_RELEVANCE,
    granted_permissions: str | Sequence[str] | None = None,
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
    """Pick the tools that a query needs, best first, and say why the others were rejected.

    An argument may name a tool by its id, as `server__tool`, or by its bare name.

    Args:
        query: What is about to be done. Join steps with "then". A tool named here comes first.
        tools: A `Catalog`, or anything that `Catalog` accepts. The last few lists stay indexed.
        max_tools: The most tools to keep.
        budget_tokens: The most tokens that the kept tools may cost together. A tool that is too
            large for what is left of the budget is skipped.
        min_relevance: The least relevance that a tool needs, from 0.0 to 1.0. Raise it to abstain
            more often and keep fewer tools.
        granted_permissions: What the user may do. A tool competes only if each permission that it
            declares is among these. An empty list grants none, and None checks nothing. Here and
            in the next two arguments, a permission may be a pattern, such as `billing:*`.
        required_permissions: Keep only tools that declare all of these.
        forbidden_permissions: Reject tools that declare any of these. A tool whose MCP hints make
            it destructive declares `destructive`.
        failed_tool_id: A tool that failed. The answer is then one replacement for it.
        no_fallback: Give no fallback preview, and no replacement.
        scope: Only tools of this scope compete.
        omit_rejected: Leave `rejected` empty.
        extra_stopwords: Words of the query to ignore.
        aliases: Your own synonyms, such as `{"deal": ["opportunity"]}`. They hold both ways.
        history: The messages before the query, oldest first: texts, or chat messages with a
            `role` and `content`. A query that refers to the last two borrows their words.
        used: The ids of the tools called so far, oldest first.
        pinned: Ids to keep first whatever the query, as far as permissions, `scope`, `max_tools`
            and `budget_tokens` allow.
        detail: `"signature"` gives each choice a one-line signature, and charges the budget for
            that instead of its schema.
        chat: The query is a person's message, and may need no tool. If it seems to need none, every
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
    arguments = {
        "query": query,
        "max_tools": max_tools,
        "budget_tokens": budget_tokens,
        "min_relevance": min_relevance,
        "granted_permissions": granted_permissions,
        "required_permissions": required_permissions,
        "forbidden_permissions": forbidden_permissions,
        "failed_tool_id": failed_tool_id,
        "no_fallback": no_fallback,
        "scope": scope,
        "omit_rejected": omit_rejected,
        "extra_stopwords": extra_stopwords,
        "aliases": aliases,
        "history": history,
        "used": used,
        "pinned": pinned,
        "detail": detail,
        "chat": chat,
    }
    request = parse(Request, arguments)
    return selection_of(select(request, index_of(as_catalog(tools))))


def explain(query: str, tools: Catalog | Tools, tool_id: str, **members: Any) -> Explanation:
    """Say why one tool got its score, and what kept it out, beside the tool that came first.

    Args:
        query: As for `select_tools`.
        tools: As for `select_tools`.
        tool_id: The tool to explain.
        **members: Any other arguments of `select_tools`.

    Returns:
        The tool's `rank`, `score` and `relevance`, and the `reason` that it was rejected, or None.
        Its score is the points of its `words`, times its `factors`, plus its `bonus`. `winner`
        explains the tool that came first in the same way.

    Raises:
        InputError: The catalog has no such tool, or an argument is not valid.

    >>> tools = [{"name": "create_issue"}, {"name": "get_issue"}]
    >>> why = explain("open a ticket", tools, "get_issue")
    >>> why.rank, why.winner.id, [(each.word, each.met) for each in why.winner.words]
    (2, 'create_issue', [('open', 'create'), ('ticket', 'issue')])
    """
    request = parse(Request, {**members, "query": query, "omit_rejected": False})
    return explanation_of(select(request, index_of(as_catalog(tools))), tool_id)


def as_catalog(tools: Catalog | Tools) -> Catalog:
    """A catalog of the tools. A list with the same content as a recent one is not indexed again."""
    if isinstance(tools, Catalog):
        return tools
    definitions = tools_in(tools)
    try:
        content = to_json(list(map(_as_data, definitions)), fallback=repr)
    except ValueError:  # the tools cannot be a cache key; `Catalog` reports any that is invalid
        return Catalog(definitions)
    return _recent_lists.get(content, lambda: definitions)


def _as_data(definition: object) -> object:
    return definition if isinstance(definition, dict | ToolProfile) else fields_of(definition)
