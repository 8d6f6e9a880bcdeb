"""What the selector knows about one tool."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.limits import MAX_TOOLS, TOO_MANY_TOOLS, check_depth
from mcp_router.common.validation import Count, Names, parse

_SPELLINGS = {"inputSchema": "input_schema", "parameters": "input_schema", "namespace": "scope"}
_WIDE_CHARACTER = re.compile("[\u2e80-\ud7af]")
_TOKENS_WITHOUT_SCHEMA = 80


def _shallow(value: dict[str, Any]) -> dict[str, Any]:
    check_depth(value)
    return value


JsonObject = Annotated[dict[str, Any], AfterValidator(_shallow)]


def estimate_tokens(name: str, description: str, input_schema: Mapping[str, Any]) -> int:
    """A definition's cost: four characters of compact JSON a token, or one of a CJK script."""
    definition = {"name": name, "description": description, "inputSchema": input_schema}
    text = json.dumps(definition, separators=(",", ":"), ensure_ascii=False, default=str)
    wide = 0 if text.isascii() else len(_WIDE_CHARACTER.findall(text))
    return math.ceil((len(text) - wide) / 4) + wide


def _fields_of(data: Any) -> Any:
    """A definition in any of the known formats, under the names of a profile's fields."""
    if isinstance(data, BaseModel):  # an SDK object
        data = data.model_dump(by_alias=True, exclude_none=True)
    if not isinstance(data, Mapping):
        return data
    if isinstance(data.get("function"), Mapping):  # OpenAI's Chat Completions shape
        data = {**data, **data["function"]}
    fields = {key: value for key, value in data.items() if value is not None}
    for spelling, field in _SPELLINGS.items():
        if spelling in fields:
            fields.setdefault(field, fields[spelling])
    if "id" in fields:
        fields["name"] = fields.get("name") or fields["id"]
    elif name := fields.get("name"):
        fields["id"] = f"{fields['server']}/{name}" if fields.get("server") else name
    return fields


class ToolProfile(BaseModel):
    """One tool. Only `id` is required; an MCP, OpenAI or Anthropic definition also validates."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    id: str = Field(pattern=r"\S")
    name: str = ""
    description: str = ""
    server: str = ""
    tags: Names = ()
    permissions: Names = ()
    tokens: Count = _TOKENS_WITHOUT_SCHEMA
    enabled: bool = True
    fallback_id: str | None = None
    max_calls: Count = 8
    scope: str = "default"
    input_schema: JsonObject | None = Field(default=None, repr=False)
    annotations: JsonObject | None = Field(default=None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_any_format(cls, data: Any) -> Any:
        return _fields_of(data)

    @model_validator(mode="after")
    def _price(self) -> "ToolProfile":
        if self.input_schema is not None and "tokens" not in self.model_fields_set:
            tokens = estimate_tokens(self.name, self.description, self.input_schema)
            object.__setattr__(self, "tokens", tokens)  # frozen to callers, and not yet theirs
        return self


Definition = ToolProfile | Mapping[str, Any] | BaseModel


def profiles(tools: Iterable[Definition]) -> list[ToolProfile]:
    """Validate tools in any of the known formats. An error names the tool and the field."""
    if isinstance(tools, str | bytes | Mapping | BaseModel) or not isinstance(tools, Iterable):
        raise InputError(f"tools: should be a list of tools (got {quoted(tools)})")
    definitions = list(islice(tools, MAX_TOOLS + 1))
    if len(definitions) > MAX_TOOLS:
        raise InputError(f"tools: {TOO_MANY_TOOLS}")
    return [_profile(number, tool) for number, tool in enumerate(definitions, 1)]


def _profile(number: int, tool: Any) -> ToolProfile:
    if isinstance(tool, ToolProfile):
        return tool
    try:
        return parse(ToolProfile, tool)
    except InputError as error:
        fields = _fields_of(tool)
        label = f" ({quoted(fields['id'])})" if isinstance(fields, dict) and "id" in fields else ""
        raise InputError(f"tool {number}{label}: {error}") from None
