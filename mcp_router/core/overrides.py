"""Changing tools without editing their definitions: the user's overrides, and added examples."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import model_validator

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.names import is_glob, is_near_miss, matches, spellings, spellings_for
from mcp_router.common.validation import Count, Names, Texts, Written, parse
from mcp_router.core.profile import ToolProfile, UsedProfile, estimate_tokens
from mcp_router.core.restrictions import with_restrictions

_ADDED = ("examples", "tags", "permissions")
_MOST_LEARNT = 5  # the past queries that become examples, for each tool
_LONGEST_LEARNT = 12  # in words


class MisspeltError(InputError):
    """The key of a restriction matches no tool, but is close to a tool's name."""


class Override(Written):
    """Changes to a tool. The lists add to the tool's own, and the other fields replace its own."""

    examples: Texts = ()
    tags: Names = ()
    permissions: Names = ()
    description: str | None = None
    enabled: bool | None = None
    fallback_id: str | None = None
    tokens: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_one_spelling(cls, data: Any) -> Any:
        return with_restrictions([data]) if isinstance(data, Mapping) else data

    @property
    def restricts(self) -> bool:
        """Whether the override limits a tool's use, so that a misspelt key would be unsafe."""
        return self.enabled is False or bool(self.permissions)


Overrides = Mapping[str, Override]
"""Overrides by a tool's id or its name in any spelling, or by a glob pattern over them."""


def read_overrides(written: object) -> dict[str, Override]:
    """Validate overrides as the user wrote them. An `InputError` names the faulty key."""
    if not isinstance(written, Mapping) or not all(isinstance(key, str) for key in written):
        raise InputError(f"should be an object whose keys are ids (got {quoted(written)})")
    overrides = {}
    for pattern, fields in written.items():
        with located(quoted(pattern)):
            overrides[pattern] = parse(Override, fields)
    return overrides


def checked_overrides(
    tools: Iterable[ToolProfile], overrides: Overrides
) -> tuple[list[ToolProfile], list[str]]:
    """The tools with the overrides applied, and a warning for each key that matched no tool.

    Raises:
        MisspeltError: A key that restricts a tool is a misspelling of that tool's name.
    """
    changed, unmatched = overridden(tools, overrides)
    for key in unmatched:
        if overrides[key].restricts and (meant := tools_meant_by(key, changed)):
            raise MisspeltError(misspelling("overrides", key, meant[0]))
    return changed, unmatched_warnings(unmatched, overrides)


def tools_meant_by(pattern: str, tools: Iterable[ToolProfile]) -> list[ToolProfile]:
    """The enabled tools that this unmatched pattern may be a typo for."""
    return [
        tool for tool in tools if tool.enabled and is_near_miss(pattern, tool.server, tool.name)
    ]


def misspelling(option: str, pattern: str, meant: ToolProfile) -> str:
    """The message that refuses a misspelt restriction."""
    return f"{option}: {quoted(pattern)} matches no tool. Did you mean {quoted(meant.id)}?"


def overridden(
    tools: Iterable[ToolProfile], overrides: Overrides
) -> tuple[list[ToolProfile], list[str]]:
    """The tools with the overrides applied, and the keys that matched no tool.

    Patterns apply in the order written, except that those which turn a tool off come last. Names
    apply next, and then ids. So only a name or an id can turn on what a pattern turned off.
    """
    globs = list(filter(is_glob, overrides))
    exact: dict[str, list[str]] = {}
    for pattern in overrides:
        exact.setdefault(pattern.lower(), []).append(pattern)
    unmatched = dict.fromkeys(overrides)
    changed = []
    for tool in tools:
        names = [*reversed(spellings(tool.server, tool.name)), tool.id] if overrides else []
        patterns = []
        for glob in globs:
            if matches([tool.id, *spellings_for(glob, tool.server, tool.name)], [glob]):
                patterns.append(glob)
        patterns.sort(key=lambda glob: overrides[glob].enabled is False)
        for name in dict.fromkeys(map(str.lower, names)):
            patterns += exact.get(name, ())
        for pattern in patterns:
            tool = _changed(tool, overrides[pattern].model_dump(exclude_defaults=True))
            unmatched.pop(pattern, None)
        changed.append(tool)
    return changed, list(unmatched)


def unmatched_warnings(unmatched: Sequence[str], overrides: Overrides) -> list[str]:
    """A warning for each key that matched no tool, or a single warning if no key matched."""
    if len(unmatched) == len(overrides) > 1:
        example = quoted(unmatched[0])
        return [f"overrides: none of the {len(unmatched)} keys, such as {example}, matches a tool"]
    return [f"overrides: {quoted(pattern)} matches no tool" for pattern in unmatched]


def with_examples(
    tools: Iterable[ToolProfile], examples: Mapping[str, Sequence[str]]
) -> list[ToolProfile]:
    """The tools, with more examples for those whose id is a key."""
    taught = []
    for tool in tools:
        if tool.id in examples:
            tool = _changed(tool, {"examples": examples[tool.id]})
        taught.append(tool)
    return taught


def with_usage(
    tools: Iterable[ToolProfile], usage: Mapping[str, Sequence[str]]
) -> list[ToolProfile]:
    """The tools, each with the past queries that led to it. `usage` lists the latest first.

    A query that repeats any of a tool's past queries puts that tool first. Only the latest few
    short queries also become examples, because a tool with many examples would match almost any
    query.
    """
    learnt = []
    for tool in tools:
        if tool.id in usage:
            queries = tuple(usage[tool.id])
            short = [query for query in queries if len(query.split()) <= _LONGEST_LEARNT]
            tool = _changed(tool, {"examples": short[:_MOST_LEARNT]})
            tool = UsedProfile.model_construct(**dict(tool), queries=queries)
        learnt.append(tool)
    return learnt


def _changed(tool: ToolProfile, changes: dict[str, Any]) -> ToolProfile:
    for name in changes.keys() & _ADDED:
        changes[name] = tuple(dict.fromkeys([*getattr(tool, name), *changes[name]]))
    if "description" in changes and "tokens" not in tool.model_fields_set:
        tokens = estimate_tokens(tool.name, changes["description"], tool.input_schema)
        changes.setdefault("tokens", tokens)
    return tool.model_copy(update=changes)
