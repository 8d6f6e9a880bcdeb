"""The tools that policy lets a model reach. Every route looks here, and nowhere else."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mcp import types

from mcp_router.common.errors import InputError, did_you_mean, quoted
from mcp_router.common.names import exposed_name, matches, spellings
from mcp_router.core.overrides import Overrides, overridden
from mcp_router.core.profile import ToolProfile, profiles
from mcp_router.router.config.options import Routing

_MOST_SUGGESTED = 3
_MOST_CANDIDATES = 20
# A server's other keys must not pass for a profile's, such as `enabled` or `scope`.
_DESCRIBING = {"name", "title", "description", "input_schema", "annotations", "meta"}

Listings = Mapping[str, Sequence[types.Tool]]


@dataclass(frozen=True)
class Entry:
    """One tool that can be reached."""

    name: str
    """As exposed."""
    server: str
    tool: types.Tool
    profile: ToolProfile
    """What a search knows. Its id is `server/tool`, as in a folder of snapshots."""
    is_pinned: bool

    @property
    def is_read_only(self) -> bool:
        """Whether its server says that it changes nothing."""
        return bool(self.tool.annotations and self.tool.annotations.read_only_hint)


class Directory:
    """One moment's tools, by server and then by name."""

    def __init__(self, listings: Listings, routing: Routing, overrides: Overrides) -> None:
        tools = [(server, tool) for server, listed in listings.items() for tool in listed]
        described, _ = overridden(profiles(_definitions(tools)), overrides)
        entries = (
            Entry(
                exposed_name(server, tool.name),
                server,
                tool,
                profile,
                is_pinned=matches(spellings(server, tool.name), routing.pinned),
            )
            for (server, tool), profile in zip(tools, described, strict=True)
            if profile.enabled and is_allowed(server, tool.name, routing)
        )
        self.entries = {entry.name: entry for entry in entries}
        self.by_id = {entry.profile.id: entry for entry in self.entries.values()}
        self.profiles = [entry.profile for entry in self.entries.values()]
        self._by_spelling: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries.values():
            for spelling in set(spellings(entry.server, entry.tool.name)):
                self._by_spelling[spelling].append(entry)

    def named(self, name: str) -> list[Entry]:
        """The tools that go by a name, in any spelling."""
        return [self.entries[name]] if name in self.entries else self._by_spelling.get(name, [])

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


def is_allowed(server: str, tool: str, routing: Routing) -> bool:
    """Whether the exclusions and the groups leave a tool within reach."""
    if matches(spellings(server, tool), routing.exclude_tools):
        return False
    if not routing.groups:
        return not routing.active_groups or server in routing.active_groups
    active = routing.active_groups or routing.groups
    return any(matches(spellings(server, tool), routing.groups[name]) for name in active)


def _definitions(tools: Sequence[tuple[str, types.Tool]]) -> Iterator[dict[str, object]]:
    taken = set()
    for server, tool in tools:
        tool_id = f"{server}/{tool.name}"
        if tool_id in taken:  # `a/b` has a tool `c`, and `a` has a tool `b/c`
            tool_id = exposed_name(server, tool.name)
        taken.add(tool_id)
        described = tool.model_dump(include=_DESCRIBING, by_alias=True, exclude_none=True)
        yield described | {"id": tool_id, "server": server}
