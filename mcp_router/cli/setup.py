"""`mcp-router setup`."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.common.errors import InputError
from mcp_router.common.text import inert
from mcp_router.common.validation import parse
from mcp_router.files.config import CONFIG_VARIABLE
from mcp_router.router.config.options import Timeouts
from mcp_router.setup import report, skill, switch
from mcp_router.setup.assistants import assistants
from mcp_router.setup.discovery import Source, find_files, has_content, read_source
from mcp_router.setup.draft import backups_of
from mcp_router.setup.plan import Plan, gateways_in
from mcp_router.setup.record import Record
from mcp_router.setup.survey import Survey

Outcome = bool | None
"""Whether a file went as asked. None means that there was nothing to do in it."""

_SOME_FAILED = 1


def run(args: Namespace) -> int:
    """Work through the files. One that cannot be read or changed does not stop the others."""
    log_to_stderr(logging.ERROR)  # the table has the servers' faults
    record = Record()
    outcomes = _undo_all(args, record) if args.undo else _set_up_all(args, record)
    return _SOME_FAILED if False in outcomes else 0


def _set_up_all(args: Namespace, record: Record) -> list[Outcome]:
    typed = {"start_timeout": record.options.start_timeout} | given(args, ["start_timeout"])
    timeouts = parse(Timeouts, typed)
    # A file that was only looked at before is not changed unless it is named again.
    files = find_files(
        args.lists, (o for o in record.lists if o.edited or o.is_applied or not args.apply)
    )
    outcomes = _each(files, partial(_set_up, record=record, timeouts=timeouts, apply=args.apply))
    if all(outcome is None for outcome in outcomes):
        looked_in = ", ".join(args.lists or assistants())
        raise InputError(f"found no servers in {looked_in}. Give the path of a server list")
    if record.lists:
        _say(f"The config is {record.file}.")
        if os.environ.get(CONFIG_VARIABLE):
            _say(f"Other commands will not use it while {CONFIG_VARIABLE} is set.")
        looked = "Nothing of an assistant's was changed. To make the changes, add --apply."
        _say("To go back: mcp-router setup --undo" if args.apply else looked)
    return outcomes


def _undo_all(args: Namespace, record: Record) -> list[Outcome]:
    outcomes = _each(find_files(args.lists, record.lists), partial(_undo, record=record))
    for name, assistant in assistants().items():
        if assistant.skills and all(one.assistant != name for one in record.lists):
            skill.uninstall(assistant.skills)
    if all(outcome is None for outcome in outcomes):
        _say("There is nothing to undo.")
    return outcomes


def _each(files: Sequence[Path], work: Callable[[Path], Outcome]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for file in files:
        try:
            outcomes.append(work(file))
        except InputError as error:
            if len(files) == 1:
                raise
            _say(f"Left as it is: {error}", "")
            outcomes.append(False)
    return outcomes


def _set_up(file: Path, record: Record, timeouts: Timeouts, apply: bool) -> Outcome:
    if (source := _source(file, record)) is None:
        return None
    if sys.stderr.isatty():
        print(inert(f"Starting the servers in {file}..."), file=sys.stderr)
    survey = Survey(source, record, timeouts.start_timeout)
    plans = run_to_the_end(survey.plans(), clean_up=survey.stop)
    switch.remember(source, plans, record)
    shown = [plan for plan in plans if plan.servers or (plan.earlier and plan.earlier.servers)]
    for plan in shown:
        _say(*report.table(plan, plans), "")
    left_alone = survey.left_alone()
    for other in left_alone:
        _say(f"{other.file} is the project's own. To move its servers, give setup its path.", "")
    if source.assistant.hides_switches and any(plan.moving for plan in plans):
        _say(
            f"Setup cannot see what you turned off in the window of {source.assistant.name}. "
            'Add such tools, or "SERVER/*", to exclude_tools in the config.',
            "",
        )
    if not shown:
        return bool(left_alone) or None
    if apply:
        return _apply(source, plans, record)
    if not any(one.edited for one in record.lists_of(file)):
        _say(*report.changes(plans))
    return True


def _apply(source: Source, plans: Sequence[Plan], record: Record) -> bool:
    try:
        backup = switch.apply(source, plans, record)
    except InputError as error:
        _say(f"Left as it is: {error}", *report.changes(plans))
        return False
    if backup:
        _say(f"Changed {source.file}. As it was: {backup}")
        _say("Restart the assistant. It will ask you to approve the gateway's tools, not each one.")
    else:
        _say(f"{source.file} needs no change.")
    if source.assistant.skills and (installed := skill.install(source.assistant.skills)):
        _say(f"Added /mcp-router: {installed}")
    _say("")
    return True


def _undo(file: Path, record: Record) -> Outcome:
    saved = record.lists_of(file)
    try:
        source = _source(file, record)
    except InputError:
        if saved:
            raise
        return None  # a fault in a file that we never touched
    has_gateway = bool(source and any(map(gateways_in, source.lists)))
    if has_gateway and not saved:
        raise InputError(f"{record.file} has lost the servers of {file}; see {backups_of(file)}")
    if source is None or not saved:
        return None
    names = switch.undo(source, record)
    _say(f"Put {', '.join(names)} back in {file}." if names else f"Forgot the servers of {file}.")
    if has_gateway and (record.options.exclude_tools or record.options.groups):
        _say(f"The restrictions under tool-router in {record.file} no longer apply to them.")
    return True


def _source(file: Path, record: Record) -> Source | None:
    """The file, unless it is gone or blank. Then our copies of its servers go too."""
    saved = record.lists_of(file)
    if has_content(file):
        return read_source(file, saved)
    if any(one.is_applied for one in saved):
        raise InputError(f"{file}: is gone or blank. Its servers are still in {record.file}")
    record.replace(file, [])
    return None


def _say(*lines: str) -> None:
    for line in lines:
        print(inert(line))
