"""The `tool-router` section of a server list."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator
from pydantic.alias_generators import to_snake

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.validation import Ceiling, Names, Seconds, Written, parse
from mcp_router.files.config import section_of

SECTION = "tool-router"
DEFAULT_MAX_TOOLS = 40
DEFAULT_BUDGET_TOKENS = 1200
DEFAULT_START_TIMEOUT = 30.0
DEFAULT_CALL_TIMEOUT = 120.0
_GEMINI_EXCLUSIONS = "excludeTools"  # at the top level of Gemini CLI's older settings

Strategy = Literal["all", "search", "groups"]


class Timeouts(Written):
    """How long a server may take, in seconds."""

    start_timeout: Seconds = DEFAULT_START_TIMEOUT
    call_timeout: Seconds = DEFAULT_CALL_TIMEOUT


class Routing(Written):
    """What a model is shown and may call. `ToolRouter` describes each option."""

    strategy: Strategy = "search"
    max_tools: Ceiling = DEFAULT_MAX_TOOLS
    budget_tokens: Ceiling = DEFAULT_BUDGET_TOKENS
    groups: dict[str, Names] = Field(default_factory=dict)
    active_groups: Names = ()
    compact_schemas: bool = False
    exclude_tools: Names = ()
    pinned: Names = ()
    read_only_executor: bool = False
    check_arguments: bool = True

    @model_validator(mode="before")
    @classmethod
    def _unwrap_groups(cls, data: Any) -> Any:
        """mcp-ts writes a group as {"tools": [...]}."""
        if not isinstance(data, Mapping) or not isinstance(data.get("groups"), Mapping):
            return data
        groups = {
            name: group["tools"] if isinstance(group, Mapping) and [*group] == ["tools"] else group
            for name, group in data["groups"].items()
        }
        return {**data, "groups": groups}


class Options(Routing, Timeouts):
    """The whole section."""

    lazy: bool = False


def read_options(document: Any, file: Path) -> Options:
    """The section of a config. A restriction written outside it raises an `InputError`."""
    values = section_of(document, file, SECTION).values
    for key in document.keys() - {_GEMINI_EXCLUSIONS}:
        if to_snake(str(key)) in ("exclude_tools", "active_groups"):
            raise InputError(f"{file}: {quoted(key)} belongs inside the {SECTION!r} section")
    with located(f"{file}: {SECTION}"):
        options = parse(Options, _snake_case(values) if values is not None else {})
    with located(file):
        gemini = parse(Routing, {"exclude_tools": document.get(_GEMINI_EXCLUSIONS)})
    return options.model_copy(
        update={"exclude_tools": options.exclude_tools + gemini.exclude_tools}
    )


def _snake_case(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    # A key given in both styles keeps its camelCase, and so is refused.
    return {key if to_snake(key) in values else to_snake(key): v for key, v in values.items()}
