"""How each server is, and what has come apart since setup. It starts the servers to see."""

import math
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError
from mcp_router.common.names import EXECUTE
from mcp_router.core.phrasebook import recognised
from mcp_router.files.activity import Activity, read_activity
from mcp_router.files.reader import read_document
from mcp_router.files.snapshots import snapshot_name
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client.server import Server, State
from mcp_router.router.directory import keep_command
from mcp_router.servers.config import Config, load, rulebook_of
from mcp_router.servers.lists import ServerList, from_saved, lists_in
from mcp_router.servers.saved_lists import SavedList, project_folders
from mcp_router.setup.gateway_entry import program_of
from mcp_router.setup.hooks import has_hooks

_APPLY = "run `mcp-router setup --apply`"


class Row(NamedTuple):
    """One server."""

    server: str
    place: str
    state: str
    tools: int | None = None
    error: str = ""
    """Why it is unavailable, or else the last thing that went wrong with it."""
    advice: str = ""


@dataclass
class Status:
    """All that was found. A problem needs mending, and a note does not."""

    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _client: MultiSessionClient | None = None

    @property
    def is_well(self) -> bool:
        """Whether nothing is wrong."""
        return not self.problems and all(row.state != "unavailable" for row in self.rows)

    async def examine(self, file: Path, flags: Mapping[str, Any]) -> None:
        """Look at each gateway that a config has here, as its assistant would start it."""
        flags = {**flags, "lazy": False}
        try:
            config = load(file, flags)
            taken_over = [saved.file for saved in config.lists if saved.edited or saved.is_applied]
            for list_file in dict.fromkeys(taken_over):
                await self._examine_gateway(load(file, flags, list_file))
            if not taken_over:
                await self._examine_gateway(config)
        except InputError as error:
            self.problems.append(
                f"The config does not load, and a running gateway keeps its last good one. {error}"
            )

    async def stop(self) -> None:
        """End the servers that are running."""
        if self._client:
            await self._client.stop()

    def _last_outages(self, config: Config) -> dict[str, Activity]:
        outages = {}
        try:
            for each in read_activity(config.activity_file) if config.activity_file else ():
                if each.kind == "outage":
                    outages[each.server] = each
        except InputError as error:
            self.problems.append(str(error))
        return outages

    async def _examine_gateway(self, config: Config) -> None:
        router = ToolRouter(MultiSessionClient({}))
        router.configure(config)
        router.recorder.file = None
        self._client = router.client
        outages = self._last_outages(config)
        async with router.client:
            await router.client.wait_for_start(patience=math.inf)
            reachable = router.directory.reachable()
            for name, server in router.client.by_name.items():
                home = next((one.assistant for one in config.lists if name in one.servers), "")
                tools = reachable.by_server.get(name, [])
                row = Row(
                    name,
                    f"gateway of {home}" if home else "gateway",
                    server.state.value,
                    len(tools),
                )
                if server.state is not State.READY:
                    row = row._replace(
                        tools=None, error=server.error, advice=_way_out(server, config)
                    )
                elif outage := outages.get(name):
                    row = row._replace(
                        error=f"{outage.at.astimezone():%Y-%m-%d %H:%M}: {outage.outcome}"
                    )
                self.rows.append(row)
                if (
                    tools
                    and not any(tool.examples for tool in tools)
                    and not any(recognised(tools))
                ):
                    self.notes.append(f"No examples are known for {name}: run `mcp-router teach`.")
        for entry in reachable.by_name.values():
            if rule := router.directory.governing(entry):
                command = keep_command(entry.server)
                self.problems.append(
                    f"Calls to {entry.server} are refused, as {rule}: run `{command}`."
                )
        for saved in config.lists:
            if saved.edited or saved.is_applied:
                self._examine_list(saved, config)

    def _examine_list(self, saved: SavedList, config: Config) -> None:
        file = Path(saved.file)
        try:
            lists = lists_in(read_document(file), file, required=False)
        except InputError as error:
            self.problems.append(f"The list of {saved.assistant} cannot be read: {error}")
            return
        empty = ServerList(file, saved.key, from_saved(saved).assistant, {})
        listed = next((one for one in lists if one.key == saved.key), empty)
        for name in filter(listed.is_mcp, listed.entries):
            if name in listed.gateways():
                continue
            self.rows.append(Row(name, saved.assistant, "its own"))
            has_snapshot = (
                config.file.parent / (saved.snapshots or "") / snapshot_name(name)
            ).exists()
            if name not in saved.stayed and not has_snapshot:
                self.notes.append(f"{name} was added to {file} after setup. To move it, {_APPLY}.")
        for name in saved.servers.keys() - config.servers.keys() - listed.entries.keys():
            self.rows.append(Row(name, f"gateway of {saved.assistant}", "turned off"))
        if saved.servers:
            self.problems += _entry_problems(saved, listed)
        rules = rulebook_of(saved, tuple(project_folders()))
        if saved.servers and rules.allows(rules.gateway, EXECUTE):
            self.notes.append(f"A rule allows {EXECUTE} as a whole, and so every tool behind it.")


def _entry_problems(saved: SavedList, listed: ServerList) -> Iterator[str]:
    if not listed.gateways():
        yield f"{listed.file} has lost the gateway's entry: {_APPLY}, or `--undo`."
    assistant = from_saved(saved).assistant
    for name in listed.gateways():
        program = program_of(listed.entries[name])
        if not shutil.which(program):
            yield f"The entry {name} in {listed.file} starts {program}, which has gone: {_APPLY}."
        files = list(filter(None, map(assistant.hook_file, {None, saved.project})))
        wants_hooks = saved.hooks and saved.gateway  # release 0b70e46 wrote no `gateway`
        if wants_hooks and files and not any(has_hooks(assistant, name, file) for file in files):
            yield f"The hooks of {assistant.name} are missing: {_APPLY}, or add --no-hooks to that."


def _way_out(server: Server, config: Config) -> str:
    if "`mcp-router " in server.error:
        return ""  # it has its own
    command = server.spec.command
    if (
        command
        and server.spec.cwd is None
        and not shutil.which(command, path=server.spec.env.get("PATH"))
    ):
        return f"Its program has gone. Install it, or mend its entry in {config.file}."
    return f"Mend its entry in {config.file}. A running gateway takes the change up by itself."
