"""The tools that policy lets a model reach. Every route looks here, and nowhere else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from mcp import types

from mcp_router.common.errors import InputError, did_you_mean, quoted
from mcp_router.router.config.options import Routing
from mcp_router.router.names import exposed_name
from mcp_router.router.schemas import trimmed

_MOST_SUGGESTED = 3
_MOST_CANDIDATES = 20


@dataclass(frozen=True)
class Entry:
    name: str
    """As exposed."""
    server: str
    tool: types.Tool

    @property
    def spellings(self) -> tuple[str, ...]:
        bare = self.tool.name
        return self.name, f"{self.server}/{bare}", f"{self.server}__{bare}", bare

    def matches(self, patterns: Iterable[str]) -> bool:
        """Whether any name or glob pattern fits any of its spellings, whatever the case."""
        return any(
            spelling.lower() == pattern.lower() or fnmatchcase(spelling.lower(), pattern.lower())
            for pattern in patterns
            for spelling in self.spellings
        )

    def definition(self) -> dict[str, Any]:
        """What a model needs in order to call it."""
        definition: dict[str, Any] = {
            "name": self.name,
            "description": self.tool.description or "",
            "inputSchema": trimmed(self.tool.input_schema),
        }
        if self.tool.annotations:
            hints = self.tool.annotations.model_dump(by_alias=True, exclude_none=True)
            definition["annotations"] = hints
        return definition


class Directory:
    """One moment's tools, by server and then by name."""

    def __init__(self, listings: Mapping[str, Sequence[types.Tool]], routing: Routing) -> None:
        everything = (
            Entry(exposed_name(server, tool.name), server, tool)
            for server, tools in listings.items()
            for tool in tools
        )
        self.entries = {entry.name: entry for entry in everything if _is_allowed(entry, routing)}
        self._by_spelling: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries.values():
            for spelling in set(entry.spellings):
                self._by_spelling[spelling].append(entry)

    def find(self, name: str, server: str | None = None) -> Entry:
        """The tool with this exposed name, or the only one with this bare name."""
        if name in self.entries and server in (None, self.entries[name].server):
            return self.entries[name]
        found = [
            entry for entry in self._by_spelling.get(name, ()) if server in (None, entry.server)
        ]
        if len(found) == 1:
            return found[0]
        if found:
            candidates = ", ".join(entry.name for entry in found[:_MOST_CANDIDATES])
            raise InputError(
                f"{len(found)} servers have a tool {quoted(name)}. Use one of: {candidates}"
            )
        # Compare like with like: a bare name is near another bare name, not a prefixed one.
        is_prefixed = "__" in name or "/" in name
        known = {e.name if is_prefixed else e.tool.name for e in self.entries.values()}
        where = f" on server {quoted(server)}" if server else ""
        guess = did_you_mean(name, known, _MOST_SUGGESTED)
        raise InputError(f"There is no tool {quoted(name)}{where}.{guess}")


def _is_allowed(entry: Entry, routing: Routing) -> bool:
    if entry.matches(routing.exclude_tools):
        return False
    if not routing.groups:
        return not routing.active_groups or entry.server in routing.active_groups
    if not routing.active_groups and routing.strategy != "groups":
        return True
    return any(
        entry.matches(routing.groups[name]) for name in routing.active_groups or routing.groups
    )
