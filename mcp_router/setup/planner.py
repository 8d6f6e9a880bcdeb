"""Deciding which of a file's servers can go behind the gateway. It writes nothing."""

import math
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import anyio

from mcp_router.common.errors import InputError
from mcp_router.common.names import EXECUTE
from mcp_router.core.profile import profiles
from mcp_router.router import MultiSessionClient
from mcp_router.router.client.listing import as_json
from mcp_router.router.client.saved import SavedListing
from mcp_router.router.client.server import Server, State
from mcp_router.servers.config import rulebook_of
from mcp_router.servers.entry_keys import CONVENIENCES
from mcp_router.servers.lists import ServerList, from_saved
from mcp_router.servers.options import read_options
from mcp_router.servers.rules import Effect, Rulebook
from mcp_router.servers.saved_lists import SavedList
from mcp_router.setup.discovery import Source, neighbours_of, others_reading, projects_in
from mcp_router.setup.file_edit import label_for
from mcp_router.setup.gateway_entry import gateway_entry, withheld_variables
from mcp_router.setup.plan import Placement, Plan, held_entries, served_with
from mcp_router.setup.setup_config import SetupConfig

# Another project's denials and switches are its own, and the gateway heeds them there.
_BEARING_FROM_ANY_PROJECT = frozenset(Effect) - {Effect.ALLOW, Effect.DENY, Effect.BLOCK}


class Wishes(NamedTuple):
    """What the user has asked for on the command line."""

    start_timeout: float
    keep: frozenset[str] = frozenset()
    move: frozenset[str] = frozenset()
    hooks: bool | None = None
    """None leaves it as it was."""


class Planner:
    """Makes a plan for each list in one file."""

    def __init__(self, source: Source, config: SetupConfig, wishes: Wishes) -> None:
        """Read the files around the source. A fault in one is an `InputError`."""
        self._source, self._config, self._wishes = source, config, wishes
        self._sources = [source, *neighbours_of(source)]
        self._lists = [self._whole(one) for each in self._sources for one in each.lists]
        self._options = read_options(source.document, source.file)
        self._client: MultiSessionClient | None = None

    async def plans(self) -> list[Plan]:
        """Start each list's servers in turn, and place them."""
        plans = [await self._plan(listed) for listed in self._source.lists]
        for plan in plans:
            if plan.moving:
                served = [server.spec for server in served_with(plan, plans)]
                plan.gateway = gateway_entry(plan.listed, served, self._config.options)
        return plans

    async def stop(self) -> None:
        """End the servers that are running."""
        if self._client:
            await self._client.stop()

    def left_alone(self) -> list[Source]:
        """The current project's own files, if they have servers."""
        sources = []
        for source in self._sources[1:]:
            has_servers = any(one.entries and not one.gateways() for one in source.lists)
            if has_servers and source.project == os.getcwd():
                sources.append(source)
        return sources

    async def _plan(self, listed: ServerList) -> Plan:
        whole = self._whole(listed)
        earlier = self._config.list_at(listed.file, listed.key)
        saved = self._to_save(whole, earlier)
        own_projects = (Path(listed.project),) if listed.project else ()
        plan = Plan(listed, earlier, saved, rulebook_of(saved, own_projects))
        # The rules of any project bear on the user's own servers.
        projects = own_projects or tuple(map(Path, projects_in(self._source.document)))
        rulebooks = [
            plan.rules,
            replace(plan.rules, projects=projects, effects=_BEARING_FROM_ANY_PROJECT),
        ]
        for other in others_reading(self._source):
            rulebooks.append(replace(plan.rules, assistant=other, projects=projects))

        exclusions = self._config.options.exclude_tools + saved.exclude_tools
        as_served = replace(from_saved(saved), entries=whole.entries, exclude_tools=exclusions)
        for name in filter(whole.is_mcp, whole.entries):
            spec = as_served.spec(name).model_copy(update={"rules": plan.rules})
            server = Placement(name, whole.entries[name], spec)
            server.reason_to_stay = self._reason_not_to_start(whole, server, rulebooks)
            plan.servers.append(server)
        starting = plan.moving
        await self._start(starting, listed.project or os.getcwd())
        for server in starting:
            self._place(plan, server, rulebooks)
        return plan

    def _place(self, plan: Plan, server: Placement, rulebooks: list[Rulebook]) -> None:
        if server.name in plan.saved.kept:
            server.reason_to_stay = "you have kept it"
        elif protection := next(self._protections(plan, server, rulebooks), ""):
            server.reason_to_stay = protection
        elif server.name not in plan.saved.forced:
            server.reason_to_stay = next(self._conveniences(plan, server), "")
            server.may_be_overridden = bool(server.reason_to_stay)

    def _whole(self, listed: ServerList) -> ServerList:
        """The list as it would be with no gateway."""
        held = held_entries(listed, self._config.list_at(listed.file, listed.key))
        gateways = listed.gateways()
        own = {name: entry for name, entry in listed.entries.items() if name not in gateways}
        return replace(listed, entries=held | own)

    def _beside(self, listed: ServerList) -> list[ServerList]:
        """The other lists that are in force with this one, in some project."""
        return [
            one
            for one in self._lists
            if (one.file, one.key) != (listed.file, listed.key)
            and (None in (one.project, listed.project) or one.project == listed.project)
        ]

    def _wider_than(self, listed: ServerList) -> list[ServerList]:
        """Those of them that are in force in every project."""
        return [one for one in self._beside(listed) if not one.project]

    def _to_save(self, whole: ServerList, earlier: SavedList | None) -> SavedList:
        assistant, wishes = self._source.assistant, self._wishes
        wider = self._wider_than(whole)
        names = sorted({name for one in (whole, *wider) for name in one.entries})
        kept, forced, hooks = set(wishes.keep), set(wishes.move), True
        if earlier:
            kept |= set(earlier.kept) - wishes.move
            forced |= set(earlier.forced) - wishes.keep
            hooks = earlier.hooks
        return SavedList(
            assistant=assistant.name,
            file=str(whole.file),
            key=whole.key,
            project=whole.project,
            exclude_servers=tuple(filter(whole.turns_off, names)),
            exclude_tools=self._options.exclude_tools,
            snapshots=f"snapshots/{label_for(assistant.name, str(whole.file), *whole.key)}",
            gateway=self._gateway_name(),
            kept=tuple(name for name in whole.entries if name in kept),
            forced=tuple(name for name in whole.entries if name in forced),
            hooks=hooks if wishes.hooks is None else wishes.hooks,
        )

    def _gateway_name(self) -> str:
        """One name for the whole file. A project's own file must not hide the user's gateway."""
        for listed in self._source.lists:
            for name in listed.gateways():
                return name
        name = stem = "project-router" if self._source.project else "router"
        number = 1
        while any(name in listed.entries for listed in self._lists):
            number += 1
            name = f"{stem}-{number}"
        return name

    def _reason_not_to_start(
        self, whole: ServerList, server: Placement, rulebooks: list[Rulebook]
    ) -> str:
        wider = self._wider_than(whole)
        if whole.is_off(server.name) or any(o.turns_off(server.name) for o in (whole, *wider)):
            return "it is turned off"
        words = " ".join([server.spec.command, *server.spec.args])
        if re.search(r"\bmcp[-_]router(\.exe)? (gateway|serve)\b", words):
            return "it is MCP Router itself"
        for rulebook in rulebooks:
            if rule := rulebook.stopping(server.name):
                return str(rule)
        return ""

    async def _start(self, servers: list[Placement], folder: str) -> None:
        if not os.path.isdir(folder):
            for server in servers:
                server.fault = "its project's folder is gone"
            return
        specs = {server.name: server.spec for server in servers}
        self._client = MultiSessionClient(specs, start_timeout=self._wishes.start_timeout)
        with chdir(folder):
            async with self._client:
                await self._client.wait_for_start(patience=math.inf)
                for server in servers:
                    await self._examine(server, self._client.by_name[server.name])

    async def _examine(self, server: Placement, running: Server) -> None:
        server.state, server.fault = running.state.value, running.error
        if running.state is not State.READY:
            return
        server.listing = running.listing
        server.saved_listing = SavedListing(server.name, server.spec, self._config.file)
        definitions = as_json(running.tools)
        try:
            server.tools = profiles([tool | {"server": server.name} for tool in definitions])
            server.definitions = definitions
        except InputError as error:  # such a snapshot would spoil the whole catalog
            server.fault = server.spec.masked(f"its tools cannot be read: {error}")
        if running.login:
            with anyio.move_on_after(self._wishes.start_timeout):
                server.lacks_login = await running.login.is_missing()

    def _protections(
        self, plan: Plan, server: Placement, rulebooks: list[Rulebook]
    ) -> Iterator[str]:
        """Each restriction that the server would escape behind the gateway."""
        listed, spec, gateway = plan.listed, server.spec, plan.saved.gateway
        if spec.problem and server.name not in plan.held:
            yield spec.problem
        if self._options.groups or self._options.active_groups:
            yield "its file has groups, which setup does not carry over"
        for one in (listed, *self._beside(listed)):
            if one.allowed and one.turns_off(gateway):
                yield f'mcp.allowed in {one.file} does not have "{gateway}"'
            if one is not listed and server.name in one.entries:
                yield f"{one.project or one.file} has a server of the same name"
            if one.file != listed.file and not listed.project and one.turns_off(server.name):
                yield f"{one.file} turns it off"
        if ignored := [key for key in spec.ignored if key not in CONVENIENCES]:
            yield f"the gateway does not honour {', '.join(ignored)}"
        names = [tool.name for tool in server.listing.tools] if server.listing else [""]
        for rulebook in rulebooks:
            rule = rulebook.governing(gateway, EXECUTE)
            if rule and rule.effect >= Effect.DENY:
                yield f"{rule.file} would shut the gateway out"
            for name in filter(spec.offers, names):
                if rule := rulebook.governing(server.name, name):
                    yield str(rule)
        for tool in server.definitions or ():
            if tool.get("_meta", {}).get("anthropic/requiresUserInteraction"):
                yield "one of its tools asks for approval of every call"
        # No rule can be shown to miss unknown tools. But an outage is no reason to bring one back.
        if server.fault and server.name not in plan.held:
            yield _with_advice(server.fault, listed)

    def _conveniences(self, plan: Plan, server: Placement) -> Iterator[str]:
        """Each other thing that the server would lose."""
        assistant, spec, listing = self._source.assistant, server.spec, server.listing
        if server.lacks_login and server.name not in plan.held:
            command = f"`mcp-router login {shlex.quote(server.name)}`"
            yield _with_advice(f"its calls may need a login: run {command}", plan.listed)
        if spec.ignored:
            yield f"the gateway does not honour {', '.join(spec.ignored)}"
        if names := withheld_variables(spec, assistant):
            yield f"its assistant cannot pass {', '.join(names)} on to the gateway"
        if spec.uses_project and assistant.needs_open_project and not plan.listed.project:
            yield "it needs ${workspaceFolder}, and with no folder open the gateway would not start"
        if listing is None:
            return
        if "claude/channel" in (listing.capabilities.experimental or {}):
            yield "it is a channel, which needs a direct connection"
        metas = [tool.meta or {} for tool in listing.tools if spec.offers(tool.name)]
        if assistant.shows_apps and any("ui" in meta or "ui/resourceUri" in meta for meta in metas):
            yield "it shows a user interface, which the gateway does not carry"
        if not metas:
            yield "it has no tools to route"


def _with_advice(fault: str, listed: ServerList) -> str:
    """A server that has not moved is not in our config, so its login must name its own file."""
    where = f" in {listed.project}" if listed.project else ""
    advice = f" --config {shlex.quote(str(listed.file))}`{where}, and then setup again"
    return re.sub("(`mcp-router login [^`]*)`", lambda found: found[1] + advice, fault)
