"""The router's policy: which tools a model can reach, under which names, and which it may call.

Every listing, search and call consults the `Directory`. Nothing here waits for a server.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

from mcp import types

from mcp_router.common.errors import InputError, did_you_mean, quoted, unknown_name
from mcp_router.common.names import EXECUTE, EXECUTE_READ_ONLY, exposed_name, matches, spellings
from mcp_router.core.overrides import misspelling, overridden, tools_meant_by, unmatched_warnings
from mcp_router.core.policy import is_granted
from mcp_router.core.profile import ToolProfile, profiles
from mcp_router.core.request import Granted
from mcp_router.files.settings import LoadedSettings
from mcp_router.files.taught import TaughtServer
from mcp_router.menu.overview import About
from mcp_router.router.client.pool import Pool
from mcp_router.router.client.server import Server, State
from mcp_router.servers.options import Routing

logger = logging.getLogger("mcp_router.router")

_MOST_SUGGESTED = 3
_MOST_CANDIDATES = 20
_CACHED_GRANTS = 64
# The fields of a tool that go into its profile. Any other field is left out, so that a server
# cannot set a profile's own keys, such as `enabled` or `scope`.
_PROFILE_FIELDS = {"name", "title", "description", "input_schema", "annotations", "meta"}


@dataclass(frozen=True)
class Entry:
    """One tool that can be reached."""

    name: str
    """The name under which the tool is shown to a model."""
    server: str
    tool: types.Tool
    profile: ToolProfile
    """What a search knows of the tool. Its id is `server/tool`, as in a folder of snapshots."""
    is_pinned: bool

    @property
    def is_read_only(self) -> bool:
        """Whether the server declares that the tool changes nothing."""
        return bool(self.tool.annotations and self.tool.annotations.read_only_hint)

    def check_executor(self, executor: str | None) -> None:
        """Refuse a pinned tool through any executor, and a writing tool through the read-only one.

        Either would bypass the approval that the client asks for that tool.
        """
        refusal = f"{self.name} was not called."
        if executor and self.is_pinned:
            raise InputError(f"{refusal} It is listed as itself: call it directly.")
        if executor == EXECUTE_READ_ONLY and not self.is_read_only:
            raise InputError(f"{refusal} It is not read-only: use {EXECUTE}.")


class Reachable:
    """A snapshot of the reachable tools, sorted by server and name, with indexes for look-up."""

    def __init__(self, entries: Iterable[Entry], routing: Routing) -> None:
        self._routing = routing
        self.granting = lru_cache(_CACHED_GRANTS)(self._granting)
        self.by_name = {entry.name: entry for entry in entries}
        self.by_id = {entry.profile.id: entry for entry in self.by_name.values()}
        self.profiles = [entry.profile for entry in self.by_name.values()]
        self.marks: dict[str, str] = {}
        """By tool id, the note that a search's reply adds to say how the tool is called."""
        self.by_server: dict[str, list[ToolProfile]] = defaultdict(list)
        self.by_spelling: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.by_name.values():
            self.by_server[entry.server].append(entry.profile)
            for spelling in set(spellings(entry.server, entry.tool.name)):
                self.by_spelling[spelling].append(entry)
            if entry.is_pinned:
                self.marks[entry.profile.id] = "pinned: call it directly"
            elif routing.read_only_executor and entry.is_read_only:
                self.marks[entry.profile.id] = "read-only"

    def named(self, name: str, server: str | None = None) -> list[Entry]:
        """The tool with this exposed name, or else every tool with this bare name or id."""
        if name in self.by_name and server in (None, self.by_name[name].server):
            return [self.by_name[name]]
        return [entry for entry in self.by_spelling.get(name, ()) if server in (None, entry.server)]

    def _granting(self, granted: Granted) -> "Reachable":
        entries = [entry for entry in self.by_name.values() if is_granted(entry.profile, granted)]
        return Reachable(entries, self._routing)


@dataclass
class _Findings:
    """A directory's cached results, shared by all the copies that `Directory.granting` makes."""

    version: int = -1
    """The pool's version, when `reachable` was worked out."""
    reachable: Reachable = field(default_factory=lambda: Reachable((), Routing()))
    misspelling: str = ""
    checked_version: int = -1
    """The pool's version at the last check for unmatched patterns."""
    warned: set[str] = field(default_factory=set)


class Directory:
    """Applies a router's policy to the servers' tools, and keeps up as those tools change."""

    def __init__(self, pool: Pool, routing: Routing, settings: LoadedSettings) -> None:
        self.routing, self.settings = routing, settings
        self.granted: Granted = None
        self._pool = pool
        self._findings = _Findings()

    def granting(self, granted: Granted) -> Self:
        """A view of the directory that has only the tools which these permissions allow."""
        directory = copy(self)
        directory.granted = granted
        return directory

    def reachable(self) -> Reachable:
        """The allowed tools. The same object is returned until the tools change."""
        findings = self._findings
        version = self._pool.version
        if findings.version != version:
            withheld, findings.misspelling = self._misspelt_restrictions()
            findings.reachable = Reachable(self._entries(withheld), self.routing)
            findings.version = version
        states = [server.state for server in self._pool.by_name.values()]
        if findings.checked_version != version and State.STARTING not in states:
            findings.checked_version = version
            for warning in self._unmatched_pattern_warnings():
                self.warn(warning)
        if self.granted is None:
            return findings.reachable
        return findings.reachable.granting(self.granted)

    def misspelling(self) -> str:
        """The message for a restriction that misspells a tool's name. That tool is withheld."""
        self.reachable()
        return self._findings.misspelling

    def find(self, name: str, server: str | None = None) -> Entry:
        """The one tool with this name. Otherwise an `InputError`, which also lists any outages."""
        reachable = self.reachable()
        found = reachable.named(name, server)
        if len(found) == 1:
            return found[0]
        if found:
            candidates = ", ".join(entry.name for entry in found[:_MOST_CANDIDATES])
            message = f"{len(found)} servers have a tool {quoted(name)}. Use one of: {candidates}"
        else:
            # Compare like with like: a bare name is near another bare name, not a prefixed one.
            known: Iterable[str] = reachable.by_name
            if "__" not in name and "/" not in name:
                known = {tool.name for tool in reachable.profiles}
            where = f" on server {quoted(server)}" if server else ""
            guess = did_you_mean(name, known, _MOST_SUGGESTED)
            message = f"There is no tool {quoted(name)}{where}.{guess}"
        for down, why in self.outages().items():
            message += f"\nServer {down!r} is unavailable: {why}"
        raise InputError(message)

    def unverified_homes(self, name: str, server: str | None) -> list[Server]:
        """The idle or starting servers that may turn out to have a tool of this name."""
        listed_by = {entry.server for entry in self.reachable().named(name, server)}
        servers = self.open_servers()
        homes = []
        for each in servers.values():
            is_named = name.startswith((f"{each.name}__", f"{each.name}/")) or each.name == server
            is_home = is_named or each.name in listed_by or len(servers) == 1
            if is_home and each.state in (State.IDLE, State.STARTING):
                homes.append(each)
        return homes

    def check_server(self, name: str | None) -> None:
        """Raise an `InputError` if `name` is given and is not one of the `open_servers`."""
        if name is not None and name not in (servers := self.open_servers()):
            raise InputError(f"server: {unknown_name(name, servers)}")

    def open_servers(self) -> dict[str, Server]:
        """The servers that have, or may have, an allowed tool. A model is told of no others."""
        by_server = self.reachable().by_server
        servers = {}
        for name, server in self._pool.by_name.items():
            # A server that has listed no tools is open if the patterns could allow a tool from it.
            if name in by_server or (not server.listing.tools and self._may_have_tools(name)):
                servers[name] = server
        return servers

    def about(self) -> dict[str, About]:
        """What is known of each open server."""
        tools = self.reachable().by_server
        about = {}
        for name, server in self.open_servers().items():
            taught = self.settings.taught.servers.get(name, TaughtServer())
            description = self.routing.descriptions.get(name, "")
            about[name] = About(
                tools.get(name, ()), description, taught.purpose, server.instructions
            )
        return about

    def outages(self) -> dict[str, str]:
        """Maps the name of each open server that cannot be called to the reason."""
        if not any(server.error for server in self._pool.by_name.values()):
            return {}
        return {name: server.error for name, server in self.open_servers().items() if server.error}

    def warn(self, message: str) -> None:
        """Log a warning, unless it has been logged before."""
        if message not in self._findings.warned:
            self._findings.warned.add(message)
            logger.warning("%s", message)

    def _is_allowed(self, server: str, tool: str) -> bool:
        routing = self.routing
        names = spellings(server, tool)
        if matches(names, routing.exclude_tools):
            return False
        if routing.groups:
            return matches(names, self._active_patterns())
        return routing.active_groups is None or server in routing.active_groups

    def _active_patterns(self) -> list[str]:
        groups = self.routing.groups
        active = self.routing.active_groups
        names = groups if active is None else active
        return [pattern for name in names for pattern in groups.get(name, ())]

    def _may_have_tools(self, server: str) -> bool:
        """Whether a server that has listed nothing yet could have an allowed tool."""
        if self._is_allowed(server, ""):
            return True
        prefixes = spellings(server, "")[:-1]  # such as `server/` and `server__`
        is_named = any(pattern.startswith(prefixes) for pattern in self._active_patterns())
        return is_named and not matches(prefixes, self.routing.exclude_tools)

    def _entries(self, withheld: list[ToolProfile]) -> Iterator[Entry]:
        tools = [(name, tool) for name, each in self._pool.by_name.items() for tool in each.tools]
        taught = self.settings.taught_to(profiles(_definitions(tools)))
        described, _ = overridden(taught, self.settings.overrides)
        withheld_names = {(tool.server, tool.name) for tool in withheld}
        for (server, tool), profile in zip(tools, described, strict=True):
            if not profile.enabled or (server, tool.name) in withheld_names:
                continue
            if self._is_allowed(server, tool.name):
                if profile.description != (tool.description or ""):
                    tool = tool.model_copy(update={"description": profile.description})
                is_pinned = matches(spellings(server, tool.name), self.routing.pinned)
                yield Entry(exposed_name(server, tool.name), server, tool, profile, is_pinned)

    def _every_tool(self) -> tuple[list[ToolProfile], list[str]]:
        """Name-only profiles of all listed tools, and the keys of overrides that match no tool."""
        named = []
        for name, server in self._pool.by_name.items():
            named += [{"server": name, "name": tool.name} for tool in server.listing.tools]
        return overridden(profiles(named), self.settings.overrides)

    def _misspelt_restrictions(self) -> tuple[list[ToolProfile], str]:
        """The tools to withhold because a restriction misspells their names, and a message.

        The message is about the last misspelling found.
        """
        servers = self._pool.by_name
        exclusions = [*self.routing.exclude_tools]
        exclusions += [pattern for each in servers.values() for pattern in each.spec.exclusions]
        has_own_lists = any(each.spec.never_tools for each in servers.values())
        if not (exclusions or has_own_lists or self.settings.overrides):
            return [], ""
        tools, unmatched_keys = self._every_tool()
        names = [name for tool in tools for name in spellings(tool.server, tool.name)]
        offered = [tool for tool in tools if servers[tool.server].spec.offers(tool.name)]
        allowed = [tool for tool in offered if self._is_allowed(tool.server, tool.name)]

        # Each restriction that matches no tool: its option, its pattern, and the tools it may mean.
        suspects = []
        for pattern in exclusions:
            if not matches(names, [pattern]):
                suspects.append(("exclude_tools", pattern, allowed))
        for key in unmatched_keys:
            if self.settings.overrides[key].restricts:
                suspects.append(("overrides", key, allowed))
        for name, server in servers.items():
            own = [tool for tool in allowed if tool.server == name]
            unmatched = server.spec.unmatched([tool.name for tool in server.listing.tools])
            for pattern in unmatched:
                if pattern in server.spec.never_tools:
                    suspects.append((name, pattern, own))

        withheld = []
        message = ""
        for option, pattern, candidates in suspects:
            if meant := tools_meant_by(pattern, candidates):
                withheld += meant
                message = f"{misspelling(option, pattern, meant[0])} That tool is withheld."
        return withheld, message

    def _unmatched_pattern_warnings(self) -> Iterator[str]:
        """A warning for each pattern that matches no tool, which is most likely a typo."""
        tools, unmatched_keys = self._every_tool()
        if not tools:
            return
        if self._findings.misspelling:
            yield self._findings.misspelling
        names = [name for tool in tools for name in spellings(tool.server, tool.name)]
        options = {"exclude_tools": self.routing.exclude_tools, "pinned": self.routing.pinned}
        options |= {f"groups: {quoted(name)}": group for name, group in self.routing.groups.items()}
        for option, patterns in options.items():
            for pattern in patterns:
                if not matches(names, [pattern]):
                    yield f"{option}: {quoted(pattern)} matches no tool"
        yield from unmatched_warnings(unmatched_keys, self.settings.overrides)


def check_groups(routing: Routing, servers: Iterable[str]) -> None:
    """Raise an `InputError` for an active group that does not exist."""
    known = list(routing.groups or servers)
    for name in routing.active_groups or ():
        if name not in known:
            raise InputError(f"active_groups: {unknown_name(name, known)}")


def _definitions(tools: list[tuple[str, types.Tool]]) -> Iterator[dict[str, Any]]:
    taken = set()
    for server, tool in tools:
        tool_id = f"{server}/{tool.name}"
        if tool_id in taken:  # `a/b` has a tool `c`, and `a` has a tool `b/c`
            tool_id = exposed_name(server, tool.name)
        taken.add(tool_id)
        described = tool.model_dump(include=_PROFILE_FIELDS, by_alias=True, exclude_none=True)
        yield described | {"id": tool_id, "server": server}
