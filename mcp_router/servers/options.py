"""The `tool-router` section of a server list."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from pydantic.alias_generators import to_snake

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.validation import Ceiling, Names, Seconds, Written, parse
from mcp_router.files.config import section_of
from mcp_router.menu.menu import DEFAULT_BUDGET_TOKENS, DEFAULT_MAX_TOOLS

SECTION = "tool-router"
DEFAULT_START_TIMEOUT = 30.0
DEFAULT_CALL_TIMEOUT = 120.0
_GEMINI_EXCLUSIONS = "excludeTools"  # at the top level of Gemini CLI's older settings

Strategy = Literal["all", "search", "groups"]


class Timeouts(Written):
    """How long a server may take, in seconds."""

    start_timeout: Seconds = DEFAULT_START_TIMEOUT
    call_timeout: Seconds = DEFAULT_CALL_TIMEOUT
    idle_timeout: Seconds | None = None
    """How long a server may go unused before it is stopped."""


class Routing(Written):
    """What a model is shown and may call. `ToolRouter` describes each option."""

    strategy: Strategy = "search"
    max_tools: Ceiling = DEFAULT_MAX_TOOLS
    budget_tokens: Ceiling = DEFAULT_BUDGET_TOKENS
    groups: dict[str, Names] = Field(default_factory=dict)
    active_groups: Names | None = None
    compact_schemas: bool = False
    exclude_tools: Names = ()
    pinned: Names = ()
    read_only_executor: bool = False
    check_arguments: bool = True
    descriptions: dict[str, str] = Field(default_factory=dict)
    """Maps a server's name to a line that says what the server is for."""

    @model_validator(mode="before")
    @classmethod
    def _unwrap_groups(cls, data: Any) -> Any:
        """Also accept a group written as {"tools": [...]}, which is the form that mcp-ts uses."""
        if not isinstance(data, Mapping) or not isinstance(data.get("groups"), Mapping):
            return data
        groups = dict(data["groups"])
        for name, group in groups.items():
            if isinstance(group, Mapping) and list(group) == ["tools"]:
                groups[name] = group["tools"]
        return {**data, "groups": groups}


class RouterSection(Routing, Timeouts):
    """The whole `tool-router` section."""

    lazy: bool = False
    activity_log: bool | Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")] = False
    """The activity log's path, or true for `activity.jsonl` in the config folder."""

    def with_flags(self, flags: Mapping[str, Any]) -> Self:
        """Override these options with a command's flags. Exclusions and pins are added instead."""
        typed = parse(RouterSection, flags)
        changes = {name: getattr(typed, name) for name in typed.model_fields_set}
        for name in ("exclude_tools", "pinned"):
            changes[name] = getattr(self, name) + getattr(typed, name)
        return self.model_copy(update=changes)


def read_options(document: Any, file: Path) -> RouterSection:
    """Read a config's `tool-router` section. A restriction outside it raises `InputError`."""
    values = section_of(document, file, SECTION).values
    for key in document.keys() - {_GEMINI_EXCLUSIONS}:
        if to_snake(str(key)) in ("exclude_tools", "active_groups"):
            raise InputError(f"{file}: {quoted(key)} belongs inside the {SECTION!r} section")
    with located(f"{file}: {SECTION}"):
        options = parse(RouterSection, _snake_case(values) if values is not None else {})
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
