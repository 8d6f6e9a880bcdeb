"""The arguments of a selection. A model reads the fields' descriptions in `mcp_select`'s schema."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, WithJsonSchema

from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.common.validation import Ceiling, Names, Share, Texts, Written, parse
from mcp_router.core.history import Exchange, last_exchange

DEFAULT_MAX_TOOLS = 8
DEFAULT_BUDGET_TOKENS = 800
DEFAULT_MIN_RELEVANCE = 0.15

_MOST_USED = 20

Detail = Literal["schema", "signature"]
Granted = Annotated[Names | None, WithJsonSchema({"type": "array", "items": {"type": "string"}})]
"""The permissions that a user has. None checks nothing, and an empty list grants none."""


def _history(value: Any, request: ValidationInfo) -> Exchange:
    return last_exchange(value, request.data.get("query", ""))


def _latest(ids: Any) -> Any:
    return ids[-_MOST_USED:] if isinstance(ids, list | tuple) else ids


_History = Annotated[Exchange, PlainValidator(_history, json_schema_input_type=list[Any])]
_Latest = Annotated[Texts, BeforeValidator(_latest)]


class Preferences(Written):
    """The members that a config can set too."""

    max_tools: Ceiling = Field(DEFAULT_MAX_TOOLS, description="Most tools to keep.")
    budget_tokens: Ceiling = Field(DEFAULT_BUDGET_TOKENS, description="Most tokens they may cost.")
    min_relevance: Share = Field(DEFAULT_MIN_RELEVANCE, description="Relevance floor.")
    omit_rejected: bool = Field(False, description="Leave out the rejected tools.")
    extra_stopwords: Names = Field((), description="Query words to ignore.")
    aliases: dict[str, Names] = Field(default_factory=dict, description="Word to like words.")
    pinned: Names = Field((), description="Ids to keep first.")
    detail: Detail = Field("schema", description="Signatures cost less.")


class _Grant(Written):
    granted_permissions: Granted = None


def read_granted(permissions: object) -> Granted:
    """A `granted_permissions` argument, validated. A bad one is an `InputError`."""
    if permissions is None:
        return None
    return parse(_Grant, {"granted_permissions": permissions}).granted_permissions


class Request(Preferences):
    """Everything that a selection depends on, but the tools."""

    query: str = Field(max_length=MAX_QUERY_CHARACTERS, description="What you are about to do.")
    granted_permissions: Granted = Field(None, description="Reject tools that need any other.")
    required_permissions: Names = Field((), description="Keep only tools with all of these.")
    forbidden_permissions: Names = Field((), description="Reject tools with any of these.")
    failed_tool_id: str = Field("", description="A tool that failed: get one replacement.")
    no_fallback: bool = Field(False, description="No fallback preview or replacement.")
    scope: str = Field("default", description="Only tools of this scope compete.")
    history: _History = Field(Exchange(), description="Earlier messages.")
    used: _Latest = Field((), description="Ids called so far.")
    chat: bool = Field(False, description="The query is a person's message, and may need no tool.")
