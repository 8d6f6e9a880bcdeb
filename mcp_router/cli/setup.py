"""`mcp-router setup`."""

import logging
import os
from argparse import Namespace
from collections.abc import Sequence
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
from mcp_router.setup.plan import Plan, gateways_in
from mcp_router.setup.record import Record
from mcp_router.setup.survey import Survey

_SOME_FAILED = 1


def run(args: Namespace) -> int:
    """Work through the files. One that cannot be read or changed does not stop the others."""
    log_to_stderr(logging.ERROR)  # the table has the faults
    record = Record()
    typed = {"start_timeout": record.options.start_timeout} | given(args, ["start_timeout"])
    start_timeout = parse(Timeouts, typed).start_timeout
    # A file that was only looked at before is not changed unless it is named again.
    taken_over = [one for one in record.lists if not args.apply or {*one.servers} - {*one.copies}]
    outcomes = []
    for file in find_files(args.lists, taken_over):
        try:
            outcomes.append(
                _undo(file, record) if args.undo else _set_up(file, record, args, start_timeout)
            )
        except InputError as error:
            if len(args.lists) == 1 and not outcomes:
                raise
            _say(f"Left as it is: {error}", "")
            outcomes.append(False)
    if all(outcome is None for outcome in outcomes):
        if not args.undo:
            looked_in = ", ".join(args.lists or assistants())
            raise InputError(f"found no servers in {looked_in}. Give the path of a server list")
        print("There is nothing to undo.")
    elif not args.undo and record.lists:
        _say_what_is_next(record, args)
    return _SOME_FAILED if False in outcomes else 0


def _set_up(file: Path, record: Record, args: Namespace, start_timeout: float) -> bool | None:
    """Whether it went as asked, or None if the file has no servers."""
    if not has_content(file) and not any(one.file == str(file) for one in record.lists):
        return None
    source = read_source(file, record.lists)
    survey = Survey(source, record, start_timeout)
    plans = run_to_the_end(survey.plans(), clean_up=survey.stop)
    switch.remember(source, plans, record)
    shown = [plan for plan in plans if plan.servers or (plan.earlier and plan.earlier.servers)]
    for plan in shown:
        saving = [report.saving(plans, plan)] if plan.moving else []
        print(*report.table(plan), *saving, "", sep="\n")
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
    if args.apply:
        return _apply(source, plans, record)
    _print_changes(plans)
    return True


def _apply(source: Source, plans: Sequence[Plan], record: Record) -> bool:
    try:
        backup = switch.apply(source, plans, record)
    except InputError as error:
        _say(f"Left as it is: {error}")
        _print_changes(plans)
        return False
    if backup:
        _say(f"Changed {source.file}; restart {source.assistant.name} to use it.")
        _say(f"The file as it was: {backup}")
    else:
        _say(f"{source.file} needs no change.")
    if source.assistant.skills and (installed := skill.install(source.assistant.skills)):
        _say(f"Added /mcp-router: {installed}")
    print()
    return True


def _undo(file: Path, record: Record) -> bool | None:
    saved = [one for one in record.lists if one.file == str(file)]
    if not saved:
        return None
    try:
        source = read_source(file, saved)
        had_gateway = any(map(gateways_in, source.lists))
        names = switch.undo(source, record)
    except InputError as error:
        _say(f"Left as it is: {error}", f"Its servers' entries are in {record.file}.")
        return False
    others = [one for one in record.lists if one.assistant == source.assistant.name]
    if source.assistant.skills and not others:
        skill.uninstall(source.assistant.skills)
    _say(f"Put {', '.join(names)} back in {file}." if names else f"Forgot the servers of {file}.")
    if had_gateway and (record.options.exclude_tools or record.options.groups):
        _say(f"The restrictions under tool-router in {record.file} no longer apply to them.")
    return True


def _print_changes(plans: Sequence[Plan]) -> None:
    for plan in plans:
        for line in report.change(plan):
            print(line)


def _say_what_is_next(record: Record, args: Namespace) -> None:
    _say(f"The config is {record.file}.")
    if os.environ.get(CONFIG_VARIABLE):
        _say(f"Other commands will not use it while {CONFIG_VARIABLE} is set.")
    if args.apply:
        _say("To go back: mcp-router setup --undo")
    else:
        _say("Nothing of an assistant's was changed. To make the changes, add --apply.")


def _say(*lines: str) -> None:
    print(*map(inert, lines), sep="\n")
