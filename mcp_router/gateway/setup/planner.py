"""Starting a file's servers, and deciding where each belongs. Nothing here writes a file."""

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
from mcp_router.common.names import matches
from mcp_router.core.profile import profiles
from mcp_router.files.migration import FORMAT
from mcp_router.gateway.setup.discovery import Source, neighbours_of
from mcp_router.gateway.setup.file_edit import label_for
from mcp_router.gateway.setup.gateway_entry import gateway_entry, withheld_variables
from mcp_router.gateway.setup.plan import Placement, Plan, entries_taken_out, served_with
from mcp_router.gateway.setup.setup_config import SetupConfig
from mcp_router.router.client.listing import as_json
from mcp_router.router.client.pool import Pool
from mcp_router.router.client.server import Server, State
from mcp_router.servers.entry_keys import CONVENIENCES
from mcp_router.servers.lists import ServerList, from_saved
from mcp_router.servers.options import Timeouts, read_options
from mcp_router.servers.saved_lists import SavedList
from mcp_router.servers.spec import ServerSpec


class Wishes(NamedTuple):
    """What the user has asked for on the command line."""

    timeouts: Timeouts
    keep: frozenset[str] = frozenset()
    move: frozenset[str] = frozenset()
    """The server names and patterns that were given to `--move`."""


class Planner:
    """Makes a plan for each list in one file."""

    def __init__(self, source: Source, config: SetupConfig, wishes: Wishes) -> None:
        """Read the assistant's other files too. A faulty file raises an `InputError`."""
        self.source = source
        self.neighbours = neighbours_of(source)
        self._config = config
        self._wishes = wishes
        sources = [source, *self.neighbours]
        self._lists = [self._without_gateway(one) for each in sources for one in each.lists]
        self._options = read_options(source.document, source.file)
        self._pool: Pool | None = None

    async def plans(self) -> list[Plan]:
        """Start the servers of each list in turn, and return a plan for each list."""
        plans = [await self._plan(listed) for listed in self.source.lists]
        for plan in plans:
            if plan.behind_gateway:
                served = [server.spec for server in served_with(plan, plans)]
                plan.gateway = gateway_entry(plan.listed, served, self._config.options)
        return plans

    async def stop(self) -> None:
        """End the servers that are running."""
        if self._pool:
            await self._pool.stop()

    async def _plan(self, listed: ServerList) -> Plan:
        whole = self._without_gateway(listed)
        earlier = self._config.list_at(listed.file, listed.key)
        plan = Plan(listed, earlier, self._to_save(whole, earlier))
        exclusions = self._config.options.exclude_tools + plan.saved.exclude_tools
        as_served = replace(from_saved(plan.saved), entries=whole.entries, exclude_tools=exclusions)
        for name in filter(whole.is_mcp, whole.entries):
            spec = as_served.spec(name)
            why_not_started = self._why_not_to_start(whole, spec)
            plan.servers.append(Placement(name, whole.entries[name], spec, why_not_started))
        starting = [server for server in plan.servers if not server.why_not_started]
        await self._start(starting, listed.project or os.getcwd())
        for server in plan.servers:
            self._place(plan, server)
        return plan

    def _place(self, plan: Plan, server: Placement) -> None:
        """Decide whether a server will be behind the gateway, and record that in `server`."""
        if server.name in plan.saved.kept:
            return
        was_moved = server.name not in plan.listed.entries
        if was_moved and plan.earlier and not plan.earlier.is_outdated:
            server.is_behind_gateway = True
        elif matches([server.name], self._wishes.move, exact_case=True):
            server.obstacle = next(self._obstacles(plan, server), "")
            if not server.obstacle:
                server.is_behind_gateway = server.is_moving = True
                server.losses = list(self._losses(plan, server))

    def _without_gateway(self, listed: ServerList) -> ServerList:
        """The list with the gateway's entry replaced by the servers behind it."""
        if not (gateways := listed.gateways()):
            return listed
        moved = entries_taken_out(listed, self._config.list_at(listed.file, listed.key))
        own = {name: entry for name, entry in listed.entries.items() if name not in gateways}
        return replace(listed, entries=moved | own)

    def _lists_beside(self, listed: ServerList) -> list[ServerList]:
        """The other lists that apply together with `listed` in at least one project."""
        others = [one for one in self._lists if (one.file, one.key) != (listed.file, listed.key)]
        if listed.project is None:
            return others
        return [one for one in others if one.project in (None, listed.project)]

    def _lists_always_beside(self, listed: ServerList) -> list[ServerList]:
        """The other lists that apply in every project where `listed` applies."""
        return [one for one in self._lists_beside(listed) if one.project in (None, listed.project)]

    def _to_save(self, whole: ServerList, earlier: SavedList | None) -> SavedList:
        """The new record of a list. `whole` includes the servers that are behind the gateway."""
        assistant = self.source.assistant
        in_force = [whole, *self._lists_always_beside(whole)]
        names = {name for listed in in_force for name in listed.entries}
        kept = set(self._wishes.keep)
        if earlier:
            kept |= set(earlier.kept) - self._wishes.move
        return SavedList(
            format=FORMAT,
            assistant=assistant.name,
            file=str(whole.file),
            key=whole.key,
            project=whole.project,
            exclude_servers=tuple(filter(whole.turns_off, sorted(names))),
            exclude_tools=self._options.exclude_tools,
            snapshots=f"snapshots/{label_for(assistant.name, str(whole.file), *whole.key)}",
            gateway=self._gateway_name(),
            kept=tuple(name for name in whole.entries if name in kept),
        )

    def _gateway_name(self) -> str:
        """The name of the gateway's entry, which is the same for every list in the file.

        A project's own file gets a different name, so that its entry does not override the user's
        gateway.
        """
        for listed in self.source.lists:
            if gateways := listed.gateways():
                return gateways[0]
        name = stem = "project-router" if self.source.project else "router"
        number = 1
        while any(name in listed.entries for listed in self._lists):
            number += 1
            name = f"{stem}-{number}"
        return name

    def _turned_off_by(self, listed: ServerList, spec: ServerSpec) -> Path | None:
        """The file that keeps a server of this list from running, if any does."""
        for one in (listed, *self._lists_always_beside(listed)):
            if one.turns_off(spec.name):
                return one.file
        projects = [Path(listed.project)] if listed.project else []
        return self.source.assistant.turned_off_by(spec, listed.file, projects)

    def _why_not_to_start(self, whole: ServerList, spec: ServerSpec) -> str:
        if whole.is_off(spec.name):
            return "it is turned off"
        if file := self._turned_off_by(whole, spec):
            return f"it is turned off by {file}"
        words = " ".join([spec.command, *spec.args])
        if re.search(r"\bmcp[-_]router(\.exe)? (gateway|serve)\b", words):
            return "it is MCP Router itself"
        return ""

    async def _start(self, servers: list[Placement], folder: str) -> None:
        if not os.path.isdir(folder):
            for server in servers:
                server.fault = "its project's folder is gone"
            return
        self._pool = Pool({server.name: server.spec for server in servers}, self._wishes.timeouts)
        with chdir(folder):
            async with self._pool:
                await self._pool.wait_for_start(patience=math.inf)
                for server in servers:
                    await self._examine(server, self._pool.by_name[server.name])

    async def _examine(self, server: Placement, running: Server) -> None:
        server.state, server.fault = running.state.value, running.error
        if running.state is not State.READY:
            return
        server.listing = running.listing
        definitions = as_json(running.tools)
        try:
            server.tools = profiles([tool | {"server": server.name} for tool in definitions])
            server.definitions = definitions
        except InputError as error:  # such a snapshot would spoil the whole catalog
            server.fault = server.spec.masked(f"its tools cannot be read: {error}")
        if running.login:
            with anyio.move_on_after(self._wishes.timeouts.start_timeout):
                server.lacks_login = await running.login.is_missing()

    def _obstacles(self, plan: Plan, server: Placement) -> Iterator[str]:
        """Each reason why a server cannot move. No flag overrides these reasons."""
        listed, spec = plan.listed, server.spec
        if server.why_not_started:
            yield server.why_not_started
        # An outage is no reason to bring back a server that is behind the gateway already.
        if server.fault and server.name in listed.entries:
            yield server.fault
        if self._options.groups or self._options.active_groups is not None:
            yield "its file has groups, which setup does not carry over"
        for one in self._lists_beside(listed):
            if server.name in one.entries:
                yield f"{one.project or one.file} has a server of the same name"
            if one.file != listed.file and one.turns_off(server.name):
                yield f"{one.file} turns it off"
            if one.turns_off(plan.saved.gateway):
                yield f'{one.file} would not let the gateway, "{plan.saved.gateway}", run'
        if any(map(listed.is_off, listed.gateways())):
            yield f'{listed.file} would not let the gateway, "{plan.saved.gateway}", run'
        if file := self._turned_off_by(listed, self._gateway_spec(plan)):
            yield f'{file} would not let the gateway, "{plan.saved.gateway}", run'
        if ignored := [key for key in spec.ignored if key not in CONVENIENCES]:
            yield f"the gateway does not honour {', '.join(ignored)}"
        for tool in server.definitions or ():
            if tool.get("_meta", {}).get("anthropic/requiresUserInteraction"):
                yield "one of its tools asks for approval of every call"

    def _gateway_spec(self, plan: Plan) -> ServerSpec:
        entry = gateway_entry(plan.listed, [], self._config.options)
        return replace(plan.listed, entries={plan.saved.gateway: entry}).spec(plan.saved.gateway)

    def _losses(self, plan: Plan, server: Placement) -> Iterator[str]:
        """Each convenience that a server would lose behind the gateway."""
        assistant, spec, listing = self.source.assistant, server.spec, server.listing
        if server.lacks_login:
            yield f"its calls may need `mcp-router login {shlex.quote(server.name)}`"
        if spec.ignored:
            yield f"the gateway does not honour {', '.join(spec.ignored)}"
        if names := withheld_variables(spec, assistant):
            yield f"its assistant cannot pass {', '.join(names)} on to the gateway"
        if spec.uses_project and assistant.needs_open_project and not plan.listed.project:
            yield "it needs ${workspaceFolder}, so the gateway will start only in an open folder"
        if listing is None:
            return
        if "claude/channel" in (listing.capabilities.experimental or {}):
            yield "it is a channel, and the gateway does not carry a channel's messages"
        metas = [tool.meta or {} for tool in listing.tools if spec.offers(tool.name)]
        if assistant.shows_apps and any("ui" in meta or "ui/resourceUri" in meta for meta in metas):
            yield "it shows a user interface, which the gateway does not carry"
