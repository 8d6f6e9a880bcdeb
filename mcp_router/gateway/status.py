"""The checks behind `mcp-router status`.

They start each server to learn its state, and look for what has broken since setup ran.
"""

import math
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError
from mcp_router.core.phrasebook import recognised
from mcp_router.core.profile import ToolProfile
from mcp_router.files.activity import UNAUTHORIZED, Activity, read_activity
from mcp_router.files.reader import read_document
from mcp_router.files.snapshots import snapshot_name
from mcp_router.gateway.setup.gateway_entry import program_of
from mcp_router.router.client.pool import Pool
from mcp_router.router.client.server import Server, State
from mcp_router.router.dispatcher import Dispatcher
from mcp_router.servers.config import OUTDATED, Config, load
from mcp_router.servers.lists import ServerList, from_saved, lists_in
from mcp_router.servers.saved_lists import SavedList

_APPLY = "run `mcp-router setup --apply`"
_CALLS_TO_CHECK = 2


class Row(NamedTuple):
    """One server's row in the status table."""

    server: str
    place: str
    state: str
    tools: int | None = None
    error: str = ""
    """Why the server cannot be used, or else the last thing that went wrong with it."""
    advice: str = ""


@dataclass
class Status:
    """The findings of `examine`. A problem needs fixing, and a note is only advice."""

    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _pool: Pool | None = None

    @property
    def is_well(self) -> bool:
        """Whether nothing is wrong."""
        states = {row.state for row in self.rows}
        return not self.problems and states.isdisjoint(["unavailable", UNAUTHORIZED])

    async def examine(self, file: Path, flags: Mapping[str, Any]) -> None:
        """Check each of the config's gateways that applies in this folder.

        Each gateway's servers are started as they would be for that gateway's assistant.
        """
        flags = {**flags, "lazy": False}
        try:
            config = load(file, flags)
            if config.is_outdated:
                self.problems.append(f"{OUTDATED}.")
                return
            for list_file in dict.fromkeys(saved.file for saved in config.lists):
                await self._examine_gateway(load(file, flags, list_file))
            if not config.lists:
                await self._examine_gateway(config)
        except InputError as error:
            self.problems.append(
                f"The config does not load, and a running gateway keeps its last good one. {error}"
            )

    async def stop(self) -> None:
        """End the servers that are running."""
        if self._pool:
            await self._pool.stop()

    async def _examine_gateway(self, config: Config) -> None:
        self._pool = Pool()
        dispatcher = Dispatcher(self._pool)
        dispatcher.configure(config)
        dispatcher.recorder.file = None  # checking the servers must not add to the activity log
        logs = self._logs_by_server(config)
        async with self._pool:
            await self._pool.wait_for_start(patience=math.inf)
            by_server = dispatcher.directory.reachable().by_server
            for name, server in self._pool.by_name.items():
                tools = by_server.get(name, [])
                self.rows.append(_row(server, len(tools), logs[name], config))
                if _lack_examples(tools):
                    self.notes.append(f"No examples are known for {name}: run `mcp-router teach`.")
            if misspelling := dispatcher.directory.misspelling():
                self.problems.append(misspelling)
        for saved in config.lists:
            self._examine_list(saved, config)

    def _logs_by_server(self, config: Config) -> dict[str, list[Activity]]:
        logs: dict[str, list[Activity]] = defaultdict(list)
        try:
            for activity in read_activity(config.activity_file) if config.activity_file else ():
                logs[activity.server].append(activity)
        except InputError as error:
            self.problems.append(str(error))
        return logs

    def _examine_list(self, saved: SavedList, config: Config) -> None:
        file = Path(saved.file)
        try:
            lists = lists_in(read_document(file), file, required=False)
        except InputError as error:
            self.problems.append(f"The list of {saved.assistant} cannot be read: {error}")
            return
        empty = ServerList(file, saved.key, from_saved(saved).assistant, {})
        listed = next((one for one in lists if one.key == saved.key), empty)
        snapshots = saved.snapshot_folder(config.file)
        for name in filter(listed.is_mcp, listed.entries):
            if name in listed.gateways():
                continue
            self.rows.append(Row(name, saved.assistant, "its own"))
            is_saved = snapshots and (snapshots / snapshot_name(name)).exists()
            if not is_saved and not listed.is_off(name):
                self.notes.append(f"The tools of {name} are not in your catalog: {_APPLY}.")
        for name in saved.servers.keys() - config.servers.keys() - listed.entries.keys():
            self.rows.append(Row(name, f"gateway of {saved.assistant}", "turned off"))
        if saved.holds_servers:
            self.problems += _entry_problems(listed)


def _row(server: Server, tools: int, log: Sequence[Activity], config: Config) -> Row:
    owner = next((one.assistant for one in config.lists if server.name in one.servers), "")
    row = Row(server.name, f"gateway of {owner}" if owner else "gateway", server.state.value, tools)
    if server.state is not State.READY:
        return row._replace(tools=None, error=server.error, advice=_advice_for(server, config))
    # Many servers list their tools for anyone, and ask for a login only when a tool is called.
    calls = [activity for activity in log if activity.kind == "call"][-_CALLS_TO_CHECK:]
    if calls and all(call.outcome == UNAUTHORIZED for call in calls):
        error = f"{_time_of(calls[-1])}: its last calls were refused as unauthorized (401)"
        mend = "Run `mcp-router login`, or renew its key" if server.login else "Renew its key"
        advice = f"{mend}. One call that is answered clears this."
        return row._replace(state=UNAUTHORIZED, error=error, advice=advice)
    if outages := [activity for activity in log if activity.kind == "outage"]:
        return row._replace(error=f"{_time_of(outages[-1])}: {outages[-1].outcome}")
    return row


def _time_of(activity: Activity) -> str:
    return f"{activity.at.astimezone():%Y-%m-%d %H:%M}"


def _lack_examples(tools: Sequence[ToolProfile]) -> bool:
    return bool(tools) and not any(tool.examples for tool in tools) and not any(recognised(tools))


def _entry_problems(listed: ServerList) -> Iterator[str]:
    if not listed.gateways():
        yield f"{listed.file} has lost the gateway's entry: run `mcp-router setup --undo`."
    for name in listed.gateways():
        program = program_of(listed.entries[name])
        if not shutil.which(program):
            yield f"The entry {name} in {listed.file} starts {program}, which has gone: {_APPLY}."


def _advice_for(server: Server, config: Config) -> str:
    if "`mcp-router " in server.error:
        return ""  # the error names its own remedy
    spec = server.spec
    is_on_path = shutil.which(spec.command, path=spec.env.get("PATH"))
    if spec.command and spec.cwd is None and not is_on_path:
        return f"Its program has gone. Install it, or mend its entry in {config.file}."
    return f"Mend its entry in {config.file}. A running gateway takes the change up by itself."
