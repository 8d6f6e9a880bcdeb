"""`mcp-router setup`."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.common.errors import InputError, unknown_name
from mcp_router.common.text import inert
from mcp_router.common.validation import parse
from mcp_router.files.config import CONFIG_VARIABLE
from mcp_router.files.storage import has_content
from mcp_router.servers.options import Timeouts
from mcp_router.servers.saved_lists import seen_lists
from mcp_router.setup import report, skill, switch
from mcp_router.setup.discovery import Source, assistants, find_files, read_source
from mcp_router.setup.file_edit import backups_of
from mcp_router.setup.hooks import hook_files, set_hooks
from mcp_router.setup.plan import Plan
from mcp_router.setup.planner import Planner, Wishes
from mcp_router.setup.setup_config import SetupConfig, locked, note_seen

Success = bool | None
"""Whether a file went as asked. None means that there was nothing to do in it."""

_SOME_FAILED = 1


def run(args: Namespace) -> int:
    """Work through the files. One that cannot be read or changed does not stop the others."""
    log_to_stderr(logging.ERROR)  # the table has the servers' faults
    with locked() if args.apply or args.undo or args.by_hand else nullcontext():
        config = SetupConfig()
        successes = _undo_all(args, config) if args.undo else _set_up_all(args, config)
    return _SOME_FAILED if False in successes else 0


def _set_up_all(args: Namespace, config: SetupConfig) -> list[Success]:
    typed = {"start_timeout": config.options.start_timeout} | given(args, ["start_timeout"])
    timeout = parse(Timeouts, typed).start_timeout
    wishes = Wishes(timeout, frozenset(args.keep), frozenset(args.move), args.hooks)
    # A file that was only looked at before is not changed unless it is named again.
    taken_over = [one for one in config.lists if one.edited or one.is_applied or not args.apply]
    files = find_files(args.lists, taken_over)
    _check_names(wishes, files, config)
    successes = _each(files, partial(_set_up, args=args, config=config, wishes=wishes))
    if all(success is None for success in successes):
        looked_in = ", ".join(args.lists or assistants())
        raise InputError(f"found no servers in {looked_in}. Give the path of a server list")
    if not args.apply and not args.by_hand:
        _say("Nothing was changed. --apply makes the changes, and --by-hand prints them.")
    elif config.lists:
        _say(f"The config is {config.file}.", "To go back: mcp-router setup --undo")
    if os.environ.get(CONFIG_VARIABLE):
        _say(f"Other commands will not use setup's config while {CONFIG_VARIABLE} is set.")
    return successes


def _check_names(wishes: Wishes, files: Sequence[Path], config: SetupConfig) -> None:
    """A misspelt `--keep` must not let its server move."""
    if both := wishes.keep & wishes.move:
        raise InputError(f"{min(both)} is given to both --keep and --move")
    if not wishes.keep | wishes.move:
        return
    known = {name for saved in config.lists for name in saved.servers}
    for file in filter(has_content, files):
        with suppress(InputError):  # it is reported in its turn
            known.update(name for listed in read_source(file).lists for name in listed.entries)
    if unknown := (wishes.keep | wishes.move) - known:
        raise InputError(f"among the servers, {unknown_name(min(unknown), sorted(known))}")


def _undo_all(args: Namespace, config: SetupConfig) -> list[Success]:
    files = find_files(args.lists, [*config.lists, *seen_lists()])
    successes = _each(files, partial(_undo, config=config))
    for name, assistant in assistants().items():
        skills = assistant.skills_folder()
        if skills and all(one.assistant != name for one in config.lists):
            skill.uninstall(skills)
    if all(success is None for success in successes):
        _say("There is nothing to undo.")
    return successes


def _each(files: Sequence[Path], work: Callable[[Path], Success]) -> list[Success]:
    successes: list[Success] = []
    for file in files:
        try:
            successes.append(work(file))
        except InputError as error:
            if len(files) == 1:
                raise
            _say(f"Left as it is: {error}", "")
            successes.append(False)
    return successes


def _set_up(file: Path, args: Namespace, config: SetupConfig, wishes: Wishes) -> Success:
    if (source := _source(file, config)) is None:
        return None
    if sys.stderr.isatty():
        print(inert(f"Starting the servers in {file}..."), file=sys.stderr)
    planner = Planner(source, config, wishes)
    plans = run_to_the_end(planner.plans(), clean_up=planner.stop)
    shown = [plan for plan in plans if plan.servers or (plan.earlier and plan.earlier.servers)]
    for plan in shown:
        _say(*report.table(plan, plans), "")
    left_alone = planner.left_alone()
    for other in left_alone:
        _say(f"{other.file} is the project's own. To move its servers, give setup its path.", "")
    if not shown:
        return bool(left_alone) or None
    if lines := list(report.consequences(plans)):
        _say(*lines, "")
    if args.apply:
        return _apply(source, plans, config)
    if args.by_hand:
        switch.prepare_by_hand(source, plans, config)
        _say(*report.changes(plans))
    else:
        switch.remember_look(source, plans, config)
    return True


def _apply(source: Source, plans: Sequence[Plan], config: SetupConfig) -> bool:
    try:
        backup = switch.apply(source, plans, config)
    except InputError as error:
        _say(f"Left as it is: {error}", "`setup --by-hand` prints the change, for you to make.", "")
        return False
    if backup:
        _say(f"Changed {source.file}. As it was: {backup}", "Restart the assistant.")
    else:
        _say(f"{source.file} needs no change.")
    hooked = [plan.listed.project for plan in plans if plan.gateway and plan.saved.hooks]
    has_hooks = _set_hooks(source, plans[0].saved.gateway, hooked)
    skills = source.assistant.skills_folder()
    if skills and (installed := skill.install(skills)):
        _say(f"Added /mcp-router: {installed}")
    _say("")
    return has_hooks


def _set_hooks(source: Source, gateway: str, projects: Sequence[str | None]) -> bool:
    """Give the gateways of these projects their hooks, and take out the file's others."""
    assistant = source.assistant
    wanted = hook_files(assistant, projects)
    possible = [assistant.hook_file(listed.project) for listed in source.lists]
    try:
        for file in dict.fromkeys(filter(None, possible)):
            if not set_hooks(assistant, gateway, file, wanted=file in wanted):
                continue
            if file in wanted:
                _say(f"Added hooks to {file}. {assistant.hook_advice}".strip())
            else:
                _say(f"Took the hooks out of {file}.")
    except InputError as error:
        _say(f"The hooks are left as they are: {error}")
        return False
    return True


def _undo(file: Path, config: SetupConfig) -> Success:
    note_seen(file, [])
    try:
        source = _source(file, config)
    except InputError:
        if config.lists_of(file):
            raise
        return None  # a fault in a file that we never touched
    saved = config.lists_of(file)
    if source is None:
        config.replace(file, [])
        return None
    gateways = [name for listed in source.lists for name in listed.gateways()]
    if gateways and not saved:
        raise InputError(f"{config.file} has lost the servers of {file}; see {backups_of(file)}")
    if not saved:
        return None
    # First, since once the lists are forgotten another undo would not look for the hooks.
    is_unhooked = _set_hooks(source, saved[0].gateway, [])
    names = switch.undo(source, config)
    _say(f"Put {', '.join(names)} back in {file}." if names else f"Forgot the servers of {file}.")
    if gateways and (config.options.exclude_tools or config.options.groups):
        _say(f"The restrictions under tool-router in {config.file} no longer apply to them.")
    return is_unhooked


def _source(file: Path, config: SetupConfig) -> Source | None:
    """The file, unless it is gone or blank."""
    if not has_content(file):
        if any(one.is_applied for one in config.lists_of(file)):
            raise InputError(f"{file}: is gone or blank. Its servers are still in {config.file}")
        return None
    for listed in read_source(file).lists:
        config.recognise(listed)
    return read_source(file, config.lists_of(file))


def _say(*lines: str) -> None:
    for line in lines:
        print(inert(line))
