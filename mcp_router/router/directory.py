"""All policy: which tools a model can reach, under which names, and which it may call now.

Every route looks here, and nowhere else. Nothing here waits for a server.
"""

import logging
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mcp import types

from mcp_router.common.errors import InputError, did_you_mean, quoted, unknown_name
from mcp_router.common.names import EXECUTE, EXECUTE_READ_ONLY, exposed_name, matches, spellings
from mcp_router.core.overrides import unmatched_warnings
from mcp_router.core.profile import ToolProfile, profiles
from mcp_router.files.catalog import read_tools
from mcp_router.files.settings import LoadedSettings
from mcp_router.files.taught import TaughtServer
from mcp_router.menu.overview import About
from mcp_router.router.client import MultiSessionClient
from mcp_router.router.client.server import Server, State
from mcp_router.servers.config import Staying
from mcp_router.servers.options import Routing
from mcp_router.servers.rules import Rule, Rulebook

logger = logging.getLogger("mcp_router.router")

_MOST_SUGGESTED = 3
_MOST_CANDIDATES = 20
# A server's other keys must not pass for a profile's, such as `enabled` or `scope`.
_DESCRIBING = {"name", "title", "description", "input_schema", "annotations", "meta"}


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


class Reachable:
    """One moment's tools, in the order of their servers and names."""

    def __init__(
        self, entries: Iterable[Entry], staying: list[ToolProfile], routing: Routing
    ) -> None:
        self.by_name = {entry.name: entry for entry in entries}
        self.by_id = {entry.profile.id: entry for entry in self.by_name.values()}
        self.profiles = [entry.profile for entry in self.by_name.values()]
        self.staying = staying
        """The tools of the servers that their assistant still runs itself."""
        self.marks: dict[str, str] = {}
        """By id, a word on how a tool is called."""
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
        """The tool with this exposed name, or else those that go by it in another spelling."""
        if name in self.by_name and server in (None, self.by_name[name].server):
            return [self.by_name[name]]
        return [entry for entry in self.by_spelling.get(name, ()) if server in (None, entry.server)]


class Directory:
    """A router's policy and its assistant's rules, held against the servers as they change."""

    def __init__(
        self,
        client: MultiSessionClient,
        routing: Routing,
        settings: LoadedSettings,
        staying: Mapping[str, Staying],
    ) -> None:
        self.routing, self.settings, self.staying = routing, settings, staying
        self._client = client
        self._warned: set[str] = set()
        self._latest: tuple[object, Reachable] | None = None
        self._checked: object = None

    def apply(self, routing: Routing) -> None:
        """Put another policy in force."""
        self.routing, self._latest = routing, None

    def read_rules(self) -> None:
        """Take the assistants' rules as they are now. Every request begins with this."""
        for rulebook in self._rulebooks():
            rulebook.refresh()

    def reachable(self) -> Reachable:
        """The allowed tools. It is one object until they change."""
        servers = self._client.by_name.values()
        version = self._client.version, [rulebook.rules for rulebook in self._rulebooks()]
        if self._latest is None or self._latest[0] != version:
            reachable = Reachable(self._entries(), self._staying_tools(), self.routing)
            self._latest = version, reachable
        if self._checked != version and all(each.state is not State.STARTING for each in servers):
            self._checked = version
            for warning in self._idle_patterns():
                self.warn(warning)
        return self._latest[1]

    def find(self, name: str, server: str | None = None) -> Entry:
        """The one tool that goes by a name. The error names the servers that are down."""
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
        """The servers that may have a tool of this name, and have not yet been asked."""
        listing = {entry.server for entry in self.reachable().named(name, server)}
        servers = self.open_servers()
        homes = []
        for each in servers.values():
            is_named = name.startswith((f"{each.name}__", f"{each.name}/")) or each.name == server
            is_home = is_named or each.name in listing or len(servers) == 1
            if is_home and each.state in (State.IDLE, State.STARTING):
                homes.append(each)
        return homes

    def check_server(self, name: str | None) -> None:
        """Raise an `InputError` if a server is named that is not open."""
        if name is not None and name not in (servers := self.open_servers()):
            raise InputError(f"server: {unknown_name(name, servers)}")

    def check_call(self, entry: Entry, executor: str | None) -> None:
        """Raise an `InputError` if a call would get around the tool's own approval, or a rule."""
        refusal = f"{entry.name} was not called."
        if executor and entry.is_pinned:
            raise InputError(f"{refusal} It is listed as itself: call it directly.")
        if executor == EXECUTE_READ_ONLY and not entry.is_read_only:
            raise InputError(f"{refusal} It is not read-only: use {EXECUTE}.")
        if rule := self.governing(entry):
            command = keep_command(entry.server)
            raise InputError(
                f"{refusal} Tell the user that {rule}. `{command}` puts its server back."
            )

    def governing(self, entry: Entry) -> Rule | None:
        """The rule of its assistant's, if any, that keeps the gateway from calling a tool."""
        rules = self._client.by_name[entry.server].spec.rules
        return rules.governing(entry.server, entry.tool.name) if rules else None

    def is_approved(self, entry: Entry) -> bool:
        """Whether its assistant's rules would have let the tool run unasked."""
        rules = self._client.by_name[entry.server].spec.rules
        return bool(rules and rules.allows(entry.server, entry.tool.name))

    def open_servers(self) -> dict[str, Server]:
        """The servers that policy leaves open. No other is ever named to a model."""
        by_server = self.reachable().by_server
        servers = {}
        for name, server in self._client.by_name.items():
            # One that lists no tools is judged by the patterns that would match any tool of its.
            if name in by_server or (not server.listing.tools and self._may_have_tools(name)):
                servers[name] = server
        return servers

    def about(self) -> dict[str, About]:
        """What is known of each open server."""
        tools, about = self.reachable().by_server, {}
        for name, server in self.open_servers().items():
            taught = self.settings.taught.servers.get(name, TaughtServer())
            description = self.routing.descriptions.get(name, "")
            about[name] = About(
                tools.get(name, ()), description, taught.purpose, server.instructions
            )
        return about

    def outages(self) -> dict[str, str]:
        """Why each open server that cannot be called cannot."""
        if not any(server.error for server in self._client.by_name.values()):
            return {}
        return {name: server.error for name, server in self.open_servers().items() if server.error}

    def warn(self, message: str) -> None:
        """Log a warning, unless it has been logged before."""
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("%s", message)

    def _rulebooks(self) -> Iterable[Rulebook]:
        specs = [server.spec for server in self._client.by_name.values()]
        specs += [staying.spec for staying in self.staying.values()]
        return {id(spec.rules): spec.rules for spec in specs if spec.rules}.values()

    def _is_allowed(self, server: str, tool: str) -> bool:
        routing, names = self.routing, spellings(server, tool)
        if matches(names, routing.exclude_tools):
            return False
        if not routing.groups:
            return not routing.active_groups or server in routing.active_groups
        active = routing.active_groups or routing.groups
        return any(matches(names, routing.groups[name]) for name in active)

    def _may_have_tools(self, server: str) -> bool:
        """Whether a server that has listed nothing yet could have an allowed tool."""
        if self._is_allowed(server, ""):
            return True
        routing, prefixes = self.routing, spellings(server, "")[:-1]
        active = routing.active_groups or routing.groups
        patterns = [pattern for name in active for pattern in routing.groups.get(name, ())]
        is_named = any(pattern.startswith(prefixes) for pattern in patterns)
        return is_named and not matches(prefixes, routing.exclude_tools)

    def _entries(self) -> Iterator[Entry]:
        tools = []
        for name, each in self._client.by_name.items():
            tools += [(name, tool) for tool in each.tools]
        described, _ = self.settings.applied_to(profiles(_definitions(tools)))
        for (server, tool), profile in zip(tools, described, strict=True):
            if profile.enabled and self._is_allowed(server, tool.name):
                if profile.description != (tool.description or ""):
                    tool = tool.model_copy(update={"description": profile.description})
                is_pinned = matches(spellings(server, tool.name), self.routing.pinned)
                yield Entry(exposed_name(server, tool.name), server, tool, profile, is_pinned)

    def _staying_tools(self) -> list[ToolProfile]:
        tools = []
        for name, (_, spec, snapshot) in self.staying.items():
            if spec.rules and spec.rules.stopping(name):
                continue
            try:
                saved, _ = self.settings.applied_to(read_tools([snapshot]))
            except InputError as error:
                self.warn(f"the snapshot of {quoted(name)} is not used: {error}")
                continue
            for tool in saved:
                if tool.enabled and spec.offers(tool.name) and self._is_allowed(name, tool.name):
                    tools.append(tool)
        return tools

    def _idle_patterns(self) -> Iterator[str]:
        """A warning for each pattern that matches no tool, which is most likely a slip."""
        servers = self._client.by_name.items()
        tools = [(name, tool.name) for name, server in servers for tool in server.listing.tools]
        if not tools:
            return
        names = [name for server, tool in tools for name in spellings(server, tool)]
        options = {"exclude_tools": self.routing.exclude_tools, "pinned": self.routing.pinned}
        options |= {f"groups: {quoted(name)}": group for name, group in self.routing.groups.items()}
        for option, patterns in options.items():
            for pattern in patterns:
                if not matches(names, [pattern]):
                    yield f"{option}: {quoted(pattern)} matches no tool"
        if self.settings.overrides:
            named = profiles({"server": server, "name": tool} for server, tool in tools)
            _, unmatched = self.settings.applied_to(named)
            yield from unmatched_warnings(unmatched, self.settings.overrides)


def keep_command(server: str) -> str:
    """What gives a server back to its assistant, which can apply its own rules."""
    return f"mcp-router setup --apply --keep {shlex.quote(server)}"


def check_groups(routing: Routing, servers: Iterable[str]) -> None:
    """Raise an `InputError` for an active group that does not exist."""
    known = list(routing.groups or servers)
    for name in routing.active_groups:
        if name not in known:
            raise InputError(f"active_groups: {unknown_name(name, known)}")


def _definitions(tools: list[tuple[str, types.Tool]]) -> Iterator[dict[str, Any]]:
    taken = set()
    for server, tool in tools:
        tool_id = f"{server}/{tool.name}"
        if tool_id in taken:  # `a/b` has a tool `c`, and `a` has a tool `b/c`
            tool_id = exposed_name(server, tool.name)
        taken.add(tool_id)
        described = tool.model_dump(include=_DESCRIBING, by_alias=True, exclude_none=True)
        yield described | {"id": tool_id, "server": server}
