"""What the selector knows about one tool."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.json_values import copied, value_at
from mcp_router.common.limits import MAX_TOOLS, TOO_MANY_TOOLS
from mcp_router.common.names import spellings
from mcp_router.common.validation import Count, Names, described
from mcp_router.core.formats import definitions_in, fields_of
from mcp_router.core.restrictions import with_restrictions

EXAMPLES_KEY = "mcp-router/examples"
"""The key of a tool's `_meta` under which its server can ship examples."""

PERMISSIONS_KEY = "mcp-router/permissions"
"""The key of a tool's `_meta` that lists the permissions which the tool needs."""

_SEARCH_HINT_KEY = "anthropic/searchHint"
_WIDE_CHARACTER = re.compile("[\u2e80-\ud7af]")
_TOKENS_WITHOUT_SCHEMA = 80

Definition = object
"""A `ToolProfile`, or a tool in any format that `formats.py` reads."""
JsonObject = Annotated[dict[str, Any], AfterValidator(copied)]


def tokens_in(text: str) -> int:
    """An estimate of a text's tokens: one for each CJK character, or for four others."""
    wide = 0 if text.isascii() else len(_WIDE_CHARACTER.findall(text))
    return math.ceil((len(text) - wide) / 4) + wide


def estimate_tokens(name: str, description: str, input_schema: Mapping[str, Any] | None) -> int:
    """The cost of a definition as compact JSON. Without a schema, it is at least 80 tokens."""
    definition = {"name": name, "description": description, "inputSchema": input_schema}
    text = json.dumps(definition, separators=(",", ":"), ensure_ascii=False, default=str)
    tokens = tokens_in(text)
    return max(tokens, _TOKENS_WITHOUT_SCHEMA) if input_schema is None else tokens


class _InvalidProfileError(InputError, ValidationError):
    """An invalid profile, which callers can catch as `InputError` or as `ValidationError`."""

    def __str__(self) -> str:
        return described(ToolProfile, self)


class ToolProfile(BaseModel):
    """One tool. Its fields may also be given as an MCP, OpenAI or Anthropic definition has them.

    Args:
        id: The tool's id in answers. The default is `server/name`, or the name alone.
        name: Its name on its server. The default is the id.
        title: Its name for people.
        description: What it does.
        server: The server that has it.
        tags: Words that count like its name: a list, or text with commas.
        examples: Requests that it answers, in the words that people would use.
        permissions: The permissions that it needs. `granted_permissions`, `required_permissions`
            and `forbidden_permissions` are checked against them.
        tokens: What it costs to show. By default an estimate, of at least 80 without a schema.
        enabled: If false, it is never selected.
        fallback_id: The tool to turn to if it fails.
        max_calls: Passed on in the answer, for the caller to enforce.
        scope: It competes only in calls of this scope.
        input_schema: The JSON Schema of its arguments. It is copied.
        annotations: MCP's hints. `readOnlyHint` and `destructiveHint` are read.

    Raises:
        InputError: A field is not valid. The error is a pydantic `ValidationError` too.

    >>> tool = ToolProfile(name="get_user", server="crm", examples=["who is this customer"])
    >>> tool.id, tool.tokens
    ('crm/get_user', 80)
    """

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    id: str = Field(pattern=r"\S")
    name: str = ""
    title: str = Field(default="", repr=False)
    description: str = ""
    server: str = ""
    tags: Names = ()
    examples: tuple[str, ...] = Field(default=(), repr=False)
    permissions: Names = ()
    tokens: Count = _TOKENS_WITHOUT_SCHEMA
    enabled: bool = True
    fallback_id: str | None = None
    max_calls: Count = 8
    scope: str = "default"
    input_schema: JsonObject | None = Field(default=None, repr=False)
    annotations: JsonObject | None = Field(default=None, repr=False)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            faults = cast(Any, error.errors())
            raise _InvalidProfileError.from_exception_data(error.title, faults) from None

    # Without this flag, `model_validate` would call `__init__` too, and so validate twice.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _from_any_format(cls, data: Any) -> Any:
        if not isinstance(fields := fields_of(data), dict):
            return fields
        if not isinstance(fields.get("title"), str):
            fields.pop("title", None)
        if (needed := value_at(fields, ["_meta", PERMISSIONS_KEY])) is not None:
            fields = with_restrictions([fields, {"permissions": needed}])
        if examples := _examples_in(fields):
            return fields | {"examples": examples}
        fields.pop("examples", None)
        return fields

    @model_validator(mode="after")
    def _price(self) -> "ToolProfile":
        if "tokens" not in self.model_fields_set:
            tokens = estimate_tokens(self.name, self.description, self.input_schema)
            # The model is frozen, but it is still being built.
            object.__setattr__(self, "tokens", tokens)
        return self


class UsedProfile(ToolProfile):
    """A tool, with the queries that have led to it."""

    queries: tuple[str, ...] = Field(default=(), repr=False)


def _examples_in(fields: Mapping[str, Any]) -> list[str]:
    """The tool's example requests. Other formats' `examples` hold arguments, and are ignored."""
    meta = fields["_meta"] if isinstance(fields.get("_meta"), Mapping) else {}
    found: list[str] = []
    for texts in (fields.get("examples"), meta.get(EXAMPLES_KEY), [meta.get(_SEARCH_HINT_KEY)]):
        if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
            found += texts
    return list(dict.fromkeys(found))


def is_destructive(tool: ToolProfile) -> bool:
    """Whether the tool's hints make it destructive.

    In MCP, a tool that is declared not read-only is destructive unless `destructiveHint` is false.
    """
    hints = tool.annotations or {}
    return bool(hints.get("destructiveHint", hints.get("readOnlyHint") is False))


def names_of(tool: ToolProfile) -> set[str]:
    """The tool's id, and its name in every spelling."""
    return {tool.id, *spellings(tool.server, tool.name)}


def detached(tool: ToolProfile) -> ToolProfile:
    """An equal profile that shares nothing mutable with this one."""
    mutable = {"input_schema": tool.input_schema, "annotations": tool.annotations}
    copies = {name: copied(value) for name, value in mutable.items() if value is not None}
    return tool.model_copy(update=copies) if copies else tool


def listed(tools: Iterable[Definition]) -> list[Definition]:
    """One definition for each tool. Raises `InputError` if this is no list, or is too long."""
    if isinstance(tools, str | bytes | Mapping | BaseModel) or not isinstance(tools, Iterable):
        raise InputError(f"tools: should be a list of tools (got {quoted(tools)})")
    definitions = list(islice(definitions_in(tools), MAX_TOOLS + 1))
    if len(definitions) > MAX_TOOLS:
        raise InputError(f"tools: {TOO_MANY_TOOLS}")
    return definitions


def profiles(tools: Iterable[Definition]) -> list[ToolProfile]:
    """Validate tools of any known format. An error names the tool and the field."""
    return [_profile(number, tool) for number, tool in enumerate(listed(tools), 1)]


def _profile(number: int, tool: Any) -> ToolProfile:
    if isinstance(tool, ToolProfile):
        return tool
    try:
        return ToolProfile.model_validate(tool)
    except ValidationError as error:
        with suppress(InputError):
            tool = fields_of(tool)
        name = tool.get("id", tool.get("name")) if isinstance(tool, Mapping) else None
        label = "" if name is None else f" ({quoted(name)})"
        raise InputError(f"tool {number}{label}: {described(ToolProfile, error)}") from None
