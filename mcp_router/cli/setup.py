"""`mcp-router setup`: plan every file first, and change them only if nothing stands in the way."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.common.errors import InputError, unknown_name
from mcp_router.common.names import matches
from mcp_router.common.text import inert
from mcp_router.common.validation import parse
from mcp_router.files.config import CONFIG_VARIABLE
from mcp_router.files.storage import has_content
from mcp_router.gateway.setup import report, skill, switch, upgrade
from mcp_router.gateway.setup.discovery import (
    Source,
    assistants,
    find_files,
    has_gateway,
    read_source,
)
from mcp_router.gateway.setup.file_edit import backups_of, remove_drafts_of
from mcp_router.gateway.setup.mentions import Mention, find_mentions
from mcp_router.gateway.setup.plan import Plan
from mcp_router.gateway.setup.planner import Planner, Wishes
from mcp_router.gateway.setup.setup_config import SetupConfig, locked
from mcp_router.servers.options import Timeouts

_SOME_FAILED = 1


def run_setup(args: Namespace) -> int:
    """Set up or undo each file. A file that cannot be read or changed does not stop the others."""
    log_to_stderr(logging.ERROR)  # the table reports the servers' faults
    is_writing = args.apply or args.undo or args.by_hand
    with locked() if is_writing else nullcontext():
        setup = _Setup(args)
        if is_writing:
            setup.remove_drafts()
        if args.undo:
            setup.undo()
        else:
            setup.set_up()
    return _SOME_FAILED if setup.has_failed else 0


class _Setup:
    """One run of the command."""

    def __init__(self, args: Namespace) -> None:
        self.has_failed = False
        self._args = args
        self._config = SetupConfig()
        saved = self._config.lists
        if args.move:
            # A project's file is shared with other people, so the first move needs its path.
            saved = [one for one in saved if one.servers or not one.project]
        self._files = find_files(args.lists, saved)
        self._planned: list[tuple[Source, list[Plan]]] = []
        self._mentions: list[Mention] = []

    def remove_drafts(self) -> None:
        for file in self._files:
            remove_drafts_of(file)

    def set_up(self) -> None:
        sources = self._read_sources()
        wishes = self._wishes(sources)
        for source in sources:
            with self._reporting_faults():
                self._plan(source, wishes)
        if not self._planned and not self.has_failed:
            looked_in = ", ".join(self._args.lists or assistants())
            raise InputError(f"found no servers in {looked_in}. Give the path of a server list")
        if any(plan.moving for _, plans in self._planned for plan in plans):
            _say(*report.WHAT_A_MOVE_MEANS, "")
        if self._mentions:
            _say(*report.mentions(list(dict.fromkeys(self._mentions))), "")
        if self._mentions and not self._args.force:
            _say("Nothing was changed. Read those lines; --force moves the servers all the same.")
            self.has_failed = True
        elif self._args.apply or self._args.by_hand:
            self._carry_out()
        else:
            moves = "makes the moves" if wishes.move else "moves no server"
            _say(f"Nothing was changed. --apply saves these tools as your catalog, and {moves}.")

    def undo(self) -> None:
        if self._args.move or self._args.keep:
            raise InputError("--undo puts back every server of a file. For one, use --keep NAME")
        had_lists = any(map(self._config.lists_of, self._files))
        for file in self._files:
            with self._reporting_faults():
                had_lists |= self._undo(file)
        for name, assistant in assistants().items():
            skills = assistant.skills_folder()
            if skills and all(one.assistant != name for one in self._config.lists):
                skill.uninstall(skills)
        if not had_lists and not self.has_failed:
            _say("There is nothing to undo.")

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        """Print an `InputError` and carry on. With only one file, let the error end the run."""
        try:
            yield
        except InputError as error:
            if len(self._files) == 1:
                raise
            _say(f"Left as it is: {error}", "")
            self.has_failed = True

    def _read_sources(self) -> list[Source]:
        """Read every file before any plan is made, so that renamed lists are recognised first."""
        sources = []
        for file in self._files:
            with self._reporting_faults():
                if source := self._source(file):
                    sources.append(source)
                elif self._args.apply:
                    self._config.replace(file, [])
        return sources

    def _wishes(self, sources: Sequence[Source]) -> Wishes:
        """Refuse unknown server names in the flags: a misspelt `--keep` could let a server move."""
        keep, move = frozenset(self._args.keep), frozenset(self._args.move)
        if both := keep & move:
            raise InputError(f"{min(both)} is given to both --keep and --move")
        known = self._server_names(sources)
        unknown = [name for name in keep if name not in known]
        unknown += [name for name in move if not matches(known, [name], exact_case=True)]
        if unknown:
            raise InputError(f"among the servers, {unknown_name(min(unknown), known)}")
        timeouts = {"start_timeout": self._config.options.start_timeout}
        return Wishes(parse(Timeouts, timeouts | given(self._args, timeouts)), keep, move)

    def _server_names(self, sources: Sequence[Source]) -> list[str]:
        names: set[str] = set()
        for source in sources:
            for listed in source.lists:
                names |= listed.entries.keys() - listed.gateways()
        for file in self._files:
            for saved in self._config.lists_of(file):
                names |= saved.servers.keys()
        return sorted(names)

    def _plan(self, source: Source, wishes: Wishes) -> None:
        if sys.stderr.isatty():
            print(inert(f"Starting the servers in {source.file}..."), file=sys.stderr)
        planner = Planner(source, self._config, wishes)
        plans = run_to_the_end(planner.plans(), clean_up=planner.stop)
        shown = [plan for plan in plans if plan.servers or plan.stranded]
        for plan in shown:
            _say(*report.table(plan), "")
            if names := [server.name for server in plan.moving]:
                project = plan.listed.project
                self._mentions += find_mentions(source, planner.neighbours, names, project)
            if any(server.obstacle and server.name in wishes.move for server in plan.servers):
                self.has_failed = True
        if shown and not wishes.move:
            _say(report.advice(plans), "")
        for other in planner.neighbours:
            has_servers = any(listed.entries for listed in other.lists)
            if has_servers and other.project == os.getcwd() and other.file not in self._files:
                _say(f"{other.file} is the project's own. To include it, give setup its path.", "")
        if shown or self._config.lists_of(source.file):
            self._planned.append((source, plans))

    def _carry_out(self) -> None:
        for source, plans in self._planned:
            with self._reporting_faults():
                self._remove_old_hooks(source.file)
                if self._args.by_hand:
                    switch.prepare_by_hand(source, plans, self._config)
                    _say(*report.changes(plans))
                else:
                    self._apply(source, plans)
        if self._config.lists:
            _say(f"The config is {self._config.file}.", "To go back: mcp-router setup --undo")
        if os.environ.get(CONFIG_VARIABLE):
            _say(f"Other commands will not use setup's config while {CONFIG_VARIABLE} is set.")

    def _apply(self, source: Source, plans: Sequence[Plan]) -> None:
        try:
            backup = switch.apply(source, plans, self._config)
        except InputError as error:
            _say(f"Left as it is: {error}", "--by-hand prints the change, for you to make.", "")
            self.has_failed = True
            return
        if backup:
            _say(f"Changed {source.file}. As it was: {backup}", "Restart the assistant.")
        else:
            _say(f"Saved the tools of {source.file}, which is unchanged.")
        skills = source.assistant.skills_folder()
        if skills and (installed := skill.install(skills)):
            _say(f"Added /mcp-router: {installed}")
        _say("")

    def _undo(self, file: Path) -> bool:
        """Put back the servers of one file. Return whether our config had a record of the file."""
        try:
            source = self._source(file)
        except InputError:
            if has_gateway(file) or any(saved.servers for saved in self._config.lists_of(file)):
                raise
            source = None  # no server has moved out of this file, so its fault does not matter
        if not self._config.lists_of(file):
            return False
        self._remove_old_hooks(file)
        names = switch.undo(source, self._config) if source else []
        self._config.replace(file, [])
        _say(f"Put {', '.join(names)} back in {file}." if names else f"Forgot the tools of {file}.")
        if names and (self._config.options.exclude_tools or self._config.options.groups):
            _say(f"The restrictions in {self._config.file} no longer apply to them.")
        return True

    def _remove_old_hooks(self, file: Path) -> None:
        for changed in upgrade.remove_hooks(self._config.lists_of(file)):
            _say(f"Took MCP Router's hooks out of {changed}.")

    def _source(self, file: Path) -> Source | None:
        """The file and its lists, unless it is gone or blank."""
        config = self._config
        if not has_content(file):
            if any(one.holds_servers for one in config.lists_of(file)):
                raise InputError(f"{file}: is gone or blank. Its servers are in {config.file}")
            return None
        for listed in read_source(file).lists:
            config.recognise(listed)
            if listed.gateways() and not config.lists_of(file):
                raise InputError(
                    f"{config.file} has lost the servers of {file}; see {backups_of(file)}"
                )
        return read_source(file, config.lists_of(file))


def _say(*lines: str) -> None:
    for line in lines:
        print(inert(line))
