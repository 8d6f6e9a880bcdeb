"""Starting a file's servers, saving their tools, and deciding which can go behind the gateway."""

import math
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from itertools import count

from mcp_router.common.errors import InputError
from mcp_router.core.profile import profiles
from mcp_router.files.saved_lists import SavedList
from mcp_router.files.snapshots import save_snapshot, snapshot_name
from mcp_router.router import MultiSessionClient
from mcp_router.router.client import pool_of
from mcp_router.router.client.connection import Connection
from mcp_router.router.client.listing import Listing
from mcp_router.router.client.saved import SavedListing
from mcp_router.router.config.options import read_options
from mcp_router.router.config.server_list import ServerList, from_saved
from mcp_router.setup.discovery import Source, neighbours_of, projects_in
from mcp_router.setup.draft import PRIVATE, label_for
from mcp_router.setup.gateway_entry import gateway_entry, is_our_entry, withheld_variables
from mcp_router.setup.plan import Plan, Server, gateways_in, held_entries, served_with
from mcp_router.setup.record import Record
from mcp_router.setup.rules import Rules, read_rules


class Survey:
    """Makes a plan for each list in one file. It changes nothing of the assistant's."""

    def __init__(self, source: Source, record: Record, start_timeout: float) -> None:
        """Read the files around the source. A fault in one is an `InputError`."""
        self._source, self._record, self._start_timeout = source, record, start_timeout
        self._sources = [source, *neighbours_of(source)]
        self._lists = [self._whole(one) for each in self._sources for one in each.lists]
        self._options = read_options(source.document, source.file)
        self._client: MultiSessionClient | None = None

    async def plans(self) -> list[Plan]:
        """Start each list's servers in turn, and save the tools of those that answer."""
        plans = [await self._plan(listed) for listed in self._source.lists]
        for plan in plans:
            if plan.moving:
                served = [server.spec for server in served_with(plan, plans)]
                assistant, options = self._source.assistant, self._record.options
                plan.gateway = gateway_entry(plan.listed, assistant, served, options)
        return plans

    async def stop(self) -> None:
        """End the servers that are running."""
        if self._client:
            await pool_of(self._client).stop()

    def left_alone(self) -> list[Source]:
        """The current project's own files, if they have servers."""
        here = [each for each in self._sources[1:] if each.project == os.getcwd()]
        return [
            each for each in here if any(one.entries and not gateways_in(one) for one in each.lists)
        ]

    async def _plan(self, listed: ServerList) -> Plan:
        whole = self._whole(listed)
        saved = self._restrictions(whole)
        plan = Plan(listed, self._record.list_at(listed.file, listed.key), saved)
        plan.gateway_name = self._gateway_name()
        exclusions = self._record.options.exclude_tools + saved.exclude_tools
        as_served = replace(from_saved(saved), entries=whole.entries, exclude_tools=exclusions)
        for name in filter(whole.is_mcp, whole.entries):
            server = Server(name, whole.entries[name], as_served.spec(name))
            server.stays = self._why_not_start(whole, server)
            plan.servers.append(server)
        if not plan.servers:
            return plan
        # The rules of any project bear on the user's own servers.
        projects = [listed.project] if listed.project else projects_in(self._source.document)
        rules = read_rules(self._source.assistant, projects, self._sources)
        starting = plan.moving
        listings = await self._start(plan) if starting else {}
        for server in starting:
            listing = listings.get(server.name)
            server.stays = next(self._losses(plan, server, listing, rules), "")
            if server.name not in plan.held:  # an outage is no reason to bring one back
                server.stays = _with_advice(server.fault, listed) or server.stays
        wanted = {snapshot_name(server.name) for server in starting}
        for file in self._record.snapshots_of(saved).glob("*.json"):
            if file.name not in wanted:
                file.unlink()
        return plan

    def _whole(self, listed: ServerList) -> ServerList:
        """The list as it would be with no gateway."""
        held = held_entries(listed, self._record.list_at(listed.file, listed.key))
        own = {name: entry for name, entry in listed.entries.items() if not is_our_entry(entry)}
        return replace(listed, entries=held | own)

    def _beside(self, listed: ServerList) -> list[ServerList]:
        """The other lists that are in force with this one, in some project."""
        return [
            one
            for one in self._lists
            if (one.file, one.key) != (listed.file, listed.key)
            and (None in (one.project, listed.project) or one.project == listed.project)
        ]

    def _restrictions(self, whole: ServerList) -> SavedList:
        assistant = self._source.assistant
        wider = [one for one in self._beside(whole) if not one.project]
        names = sorted({name for one in (whole, *wider) for name in one.entries})
        rules = read_rules(assistant, [whole.project] if whole.project else [], self._sources)
        return SavedList(
            assistant=assistant.name,
            file=str(whole.file),
            key=whole.key,
            project=whole.project,
            exclude_servers=tuple(filter(whole.turns_off, names)),
            exclude_tools=(*self._options.exclude_tools, *rules.exclusions(names)),
            snapshots=f"snapshots/{label_for(assistant.name, str(whole.file), *whole.key)}",
        )

    def _gateway_name(self) -> str:
        """One name for the whole file. A project's own file must not hide the user's gateway."""
        written = (name for one in self._source.lists for name in gateways_in(one))
        stem = "project-router" if self._source.project else "router"
        taken = {name for one in self._lists for name in one.entries}
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(written, None) or next(name for name in names if name not in taken)

    def _why_not_start(self, whole: ServerList, server: Server) -> str:
        wider = [one for one in self._beside(whole) if not one.project]
        words = " ".join([server.spec.command, *server.spec.args])
        if whole.is_off(server.name) or any(o.turns_off(server.name) for o in (whole, *wider)):
            return "it is turned off"
        if re.search(r"\bmcp[-_]router(\.exe)? (gateway|serve)\b", words):
            return "it is MCP Router itself"
        return ""

    async def _start(self, plan: Plan) -> dict[str, Listing]:
        folder = plan.listed.project or os.getcwd()
        if not os.path.isdir(folder):
            for server in plan.moving:
                server.fault = "its project's folder is gone"
            return {}
        specs = {server.name: server.spec for server in plan.moving}
        self._client = MultiSessionClient(specs, start_timeout=self._start_timeout)
        pool, listings = pool_of(self._client), {}
        with chdir(folder):
            async with self._client:
                await pool.wait_for_start(patience=math.inf)
                for server in plan.moving:
                    connection = pool.connections[server.name]
                    server.state, server.fault = connection.state, connection.error
                    if connection.state == "ready":
                        listings[server.name] = connection.listing
                        self._save_tools(plan, server, connection)
        return listings

    def _save_tools(self, plan: Plan, server: Server, connection: Connection) -> None:
        tools = [
            t.model_dump(by_alias=True, exclude_none=True, mode="json") for t in connection.tools
        ]
        try:
            server.tools = profiles([tool | {"server": server.name} for tool in tools])
        except InputError as error:  # such a snapshot would spoil the whole catalog
            server.fault = server.spec.masked(f"its tools cannot be read: {error}")
            return
        save_snapshot(self._record.snapshots_of(plan.saved), server.name, tools, PRIVATE)
        SavedListing(server.name, server.spec, self._record.file).save(connection.listing)

    def _losses(
        self, plan: Plan, server: Server, listing: Listing | None, rules: Rules
    ) -> Iterator[str]:
        """Each thing that the server would lose behind the gateway."""
        listed, spec = plan.listed, server.spec
        if rules.gatekeeper:
            yield rules.gatekeeper
        if self._options.groups or self._options.active_groups:
            yield "its file has groups, which setup does not carry over"
        for one in (listed, *self._beside(listed)):
            if one.allowed and one.turns_off(plan.gateway_name):
                yield f'mcp.allowed in {one.file} does not have "{plan.gateway_name}"'
            if one is not listed and server.name in one.entries:
                yield f"{one.project or one.file} has a server of the same name"
            if one.file != listed.file and not listed.project and one.turns_off(server.name):
                yield f"{one.file} turns it off"
        if spec.ignored:
            yield f"the gateway does not honour {', '.join(spec.ignored)}"
        if names := withheld_variables(spec, self._source.assistant):
            yield f"its assistant cannot pass {', '.join(names)} on to the gateway"
        offered = [tool for tool in listing.tools if spec.offers(tool.name)] if listing else []
        if lost := rules.lost_by(server.name, [tool.name for tool in offered]):
            yield lost
        for meta in (tool.meta or {} for tool in offered):
            if "ui" in meta or "ui/resourceUri" in meta:
                yield "it shows a user interface, which the gateway does not carry"
            if meta.get("anthropic/requiresUserInteraction"):
                yield "one of its tools asks for approval of every call"
        if listing and not offered:
            yield "it has no tools to route"


def _with_advice(fault: str, listed: ServerList) -> str:
    """A server that has not moved is not in our config, so its login must name its own file."""
    where = f" in {listed.project}" if listed.project else ""
    advice = f" --config {shlex.quote(str(listed.file))}`{where}, and then setup again"
    return re.sub("(`mcp-router login [^`]*)`", lambda found: found[1] + advice, fault)
