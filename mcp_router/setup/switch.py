"""Replacing a file's servers with the gateway, and putting them back."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.snapshots import save_snapshot, snapshot_name
from mcp_router.files.storage import PRIVATE
from mcp_router.servers.saved_lists import SavedList
from mcp_router.setup.discovery import Source
from mcp_router.setup.file_edit import FileEdit
from mcp_router.setup.gateway_entry import refreshed
from mcp_router.setup.plan import Plan, held_entries
from mcp_router.setup.setup_config import SetupConfig, locked, note_seen


def remember_look(source: Source, plans: Sequence[Plan], config: SetupConfig) -> None:
    """Let `select` and the like use a file that setup has not taken over. No gateway changes."""
    with locked():  # another setup may have taken it over since `config` was read
        if not config.lists_of(source.file) and not SetupConfig().lists_of(source.file):
            _save_tools(plans, config)
            note_seen(source.file, _saved(plans, "copied"))


def prepare_by_hand(source: Source, plans: Sequence[Plan], config: SetupConfig) -> None:
    """Copy the servers that can move into our config, for the user to take out of their file."""
    _save_tools(plans, config)
    config.replace(source.file, _saved(plans, "copied"))
    note_seen(source.file, [])


def apply(source: Source, plans: Sequence[Plan], config: SetupConfig) -> Path | None:
    """Make the file as planned, and return its backup if it changed.

    Raises:
        InputError: The file cannot be changed without loss, or its assistant would not run the
            gateway. The file and our config are then as they were.
    """
    # Read anew, as the assistant may have written it while its servers were starting.
    edit = FileEdit(source.file, config.earlier_paths)
    for plan in plans:
        if (value_at(edit.document, plan.listed.key) or {}) != plan.listed.entries:
            raise InputError(f"{source.file}: its servers have just been changed; try again")
        edit.change(plan.listed.key, _changes(plan))
    _set_settings(edit, source, wanted=any(plan.gateway for plan in plans))
    before = config.lists_of(source.file)
    config.replace(source.file, _saved(plans, "moving"))
    try:
        _save_tools(plans, config)
        backup = edit.save()
    except InputError:
        config.replace(source.file, before)
        raise
    if backup and (why := _why_shut_out(source, plans)):
        _take_back(source, plans, edit)
        config.replace(source.file, before)
        raise InputError(f"{source.file}: {why}")
    with suppress(InputError):  # the move is made, and these only tidy up
        config.replace(source.file, _saved(plans, "moved"))
        note_seen(source.file, [])
    return backup


def undo(source: Source, config: SetupConfig) -> list[str]:
    """Put the servers back and take the gateway out. Return the names of those put back.

    Raises:
        InputError: The file cannot be changed without loss, and so nothing was.
    """
    edit = FileEdit(source.file, config.earlier_paths)
    names: list[str] = []
    for listed in source.lists:
        held = held_entries(listed, config.list_at(listed.file, listed.key))
        edit.change(listed.key, dict.fromkeys(listed.gateways()) | held)
        names += held
    _set_settings(edit, source, wanted=False)
    edit.save()
    config.replace(source.file, [])
    return list(dict.fromkeys(names))


def _changes(plan: Plan) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for server in plan.servers:
        changes[server.name] = server.entry if server.reason_to_stay else None
    listed = plan.listed
    for name in listed.gateways():
        written = dict(listed.entries[name])
        if plan.earlier and not plan.earlier.gateway:  # release 0b70e46 made it required
            written.pop("required", None)
        changes[name] = plan.gateway and refreshed(written, plan.gateway, listed.assistant)
    if plan.gateway and not listed.gateways():
        changes[plan.saved.gateway] = plan.gateway
    return changes


def _set_settings(edit: FileEdit, source: Source, *, wanted: bool) -> None:
    for key, value in source.assistant.settings.items():
        if wanted and key not in edit.document:
            edit.change([], {key: value})
        elif not wanted and edit.document.get(key) == value:
            edit.change([], {key: None})


def _why_shut_out(source: Source, plans: Sequence[Plan]) -> str:
    """Ask the assistant itself, which may have rules that we do not know of."""
    if not source.project and source.file not in source.assistant.files():
        return ""  # it does not read this file unless it is told to
    for plan in plans:
        folder = plan.listed.project or os.getcwd()
        is_losing = any(server.name in plan.listed.entries for server in plan.moving)
        if is_losing and (why := source.assistant.why_shut_out(plan.saved.gateway, folder)):
            return why
    return ""


def _take_back(source: Source, plans: Sequence[Plan], edit: FileEdit) -> None:
    try:
        edit.revert()
    except InputError:  # the assistant wrote to its file when it was asked
        again = FileEdit(source.file)
        for plan in plans:
            again.change(plan.listed.key, dict.fromkeys(_changes(plan)) | dict(plan.listed.entries))
        again.save(back_up=False)


def _save_tools(plans: Sequence[Plan], config: SetupConfig) -> None:
    for plan in plans:
        folder = config.snapshots_of(plan.saved)
        started = [server for server in plan.servers if server.state != "not started"]
        wanted = {snapshot_name(server.name) for server in started}
        for file in folder.glob("*.json"):
            if file.name not in wanted:
                file.unlink()
        for server in started:
            if server.definitions is not None and server.listing and server.saved_listing:
                save_snapshot(folder, server.name, server.definitions, PRIVATE)
                server.saved_listing.save(server.listing)


def _saved(plans: Sequence[Plan], stage: Literal["copied", "moving", "moved"]) -> list[SavedList]:
    """Until the file has been written, a server that is on its way back is still ours to keep."""
    if not any(plan.servers or plan.held for plan in plans):
        return []
    lists = []
    for plan in plans:
        moving = {server.name: server.entry for server in plan.moving}
        changes: dict[str, Any] = {
            "servers": moving if stage == "moved" else plan.held | moving,
            "stayed": tuple(server.name for server in plan.servers if server.reason_to_stay),
            "edited": stage != "copied",
        }
        if stage == "copied":
            changes["copies"] = tuple(name for name in moving if name not in plan.held)
        saved = plan.saved.model_copy(update=changes)
        if saved.servers or plan.servers:
            lists.append(saved)
        elif saved.exclude_servers:  # a project that turns some of the user's servers off
            lists.append(saved.model_copy(update={"snapshots": None, "exclude_tools": ()}))
    return lists
