"""Carrying out the plans for one file, and undoing them."""

from collections.abc import Callable, Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.snapshots import save_snapshot, snapshot_name
from mcp_router.files.storage import PRIVATE
from mcp_router.gateway.setup import upgrade
from mcp_router.gateway.setup.discovery import Source
from mcp_router.gateway.setup.file_edit import FileEdit, OvertakenError
from mcp_router.gateway.setup.gateway_entry import refreshed
from mcp_router.gateway.setup.plan import Plan, entries_taken_out
from mcp_router.gateway.setup.setup_config import SetupConfig
from mcp_router.router.client.saved import SavedListing
from mcp_router.servers.saved_lists import SavedList

_RETRIES = 4


def apply(source: Source, plans: Sequence[Plan], config: SetupConfig) -> Path | None:
    """Save the tools, and edit the assistant's file as planned. Return its backup if it changed.

    Raises:
        InputError: The file cannot be changed without loss. The file and our config are then left
            as they were.
    """
    before = config.lists_of(source.file)

    def change(edit: FileEdit) -> None:
        upgrade.remove_settings(edit, before)
        for plan in plans:
            if (value_at(edit.original, plan.listed.key) or {}) != plan.listed.entries:
                raise InputError(f"{source.file}: its servers have just been changed; try again")
            edit.change(plan.listed.key, _changes(plan, edit))

    config.replace(source.file, _to_save(plans, is_file_written=False))
    try:
        _save_tools(plans, config)
        backup = _edit(source, config, change) if _touches_file(plans) else None
    except InputError:
        config.replace(source.file, before)
        raise
    # The move has succeeded. If tidying our config fails, the next run of setup tidies it.
    with suppress(InputError):
        config.replace(source.file, _to_save(plans, is_file_written=True))
    return backup


def prepare_by_hand(source: Source, plans: Sequence[Plan], config: SetupConfig) -> None:
    """Copy the moving servers into our config. The user then removes them from the source file."""
    _save_tools(plans, config)
    config.replace(source.file, _to_save(plans, is_file_written=False))


def undo(source: Source, config: SetupConfig) -> list[str]:
    """Restore a file's servers and remove the gateway's entry. Return the restored names.

    Raises:
        InputError: The file cannot be changed without loss, and so nothing was changed.
    """
    entries = {}
    for listed in source.lists:
        entries[listed.key] = entries_taken_out(listed, config.list_at(listed.file, listed.key))

    def change(edit: FileEdit) -> None:
        upgrade.remove_settings(edit, config.lists_of(source.file))
        for listed in source.lists:
            edit.change(listed.key, dict.fromkeys(listed.gateways()) | entries[listed.key])

    _edit(source, config, change)
    config.replace(source.file, [])
    return list(dict.fromkeys(name for restored in entries.values() for name in restored))


def _edit(source: Source, config: SetupConfig, change: Callable[[FileEdit], None]) -> Path | None:
    """Read, change and save an assistant's file. Retry if the assistant writes it meanwhile."""

    def attempt() -> Path | None:
        with source.assistant.locked(source.file):
            edit = FileEdit(source.file, config.earlier_paths)
            change(edit)
            return edit.save()

    for _ in range(_RETRIES):
        with suppress(OvertakenError):
            return attempt()
    return attempt()


def _touches_file(plans: Sequence[Plan]) -> bool:
    """Whether the file has a gateway, gets one, or may have a setting of version 0.1."""
    for plan in plans:
        if plan.gateway or plan.listed.gateways() or (plan.earlier and plan.earlier.is_outdated):
            return True
    return False


def _changes(plan: Plan, edit: FileEdit) -> dict[str, Any]:
    """The entries to set in a plan's server list, by name. A value of None removes the entry."""
    changes: dict[str, Any] = {server.name: None for server in plan.moving}
    changes |= {server.name: server.entry for server in plan.returning}
    for name in plan.listed.gateways():
        written = value_at(edit.document, [*plan.listed.key, name])
        changes[name] = plan.gateway and refreshed(written, plan.gateway, plan.listed.assistant)
    if plan.gateway and not plan.listed.gateways():
        changes[plan.saved.gateway] = plan.gateway
    return changes


def _save_tools(plans: Sequence[Plan], config: SetupConfig) -> None:
    """Save a snapshot of each server that answered. A server that is down keeps its old one."""
    for plan in plans:
        folder = plan.saved.snapshot_folder(config.file)
        assert folder is not None
        enabled = [server for server in plan.servers if not server.why_not_started]
        wanted = {snapshot_name(server.name) for server in enabled}
        for file in folder.glob("*.json"):
            if file.name not in wanted:
                file.unlink()
        for server in enabled:
            if server.definitions is not None:
                save_snapshot(folder, server.name, server.definitions, PRIVATE)
            if server.listing and server.is_behind_gateway:  # so that the gateway can start lazily
                with chdir(plan.listed.project or "."):
                    SavedListing(server.name, server.spec, config.file).save(server.listing)


def _to_save(plans: Sequence[Plan], *, is_file_written: bool) -> list[SavedList]:
    """The records of a file's lists for our config, before or after the file itself is written."""
    if not any(plan.servers or plan.stranded for plan in plans):
        return []
    lists = []
    for plan in plans:
        saved = _with_servers(plan, is_file_written=is_file_written)
        if saved.servers or plan.servers:
            lists.append(saved)
        elif saved.exclude_servers:  # a project that turns some of the user's servers off
            lists.append(saved.model_copy(update={"snapshots": None, "exclude_tools": ()}))
    return lists


def _with_servers(plan: Plan, *, is_file_written: bool) -> SavedList:
    """The plan's saved list, with the server entries that our config must hold at this stage."""
    servers = {server.name: server.entry for server in plan.behind_gateway}
    changes: dict[str, Any] = {}
    if not plan.gateway:
        servers |= plan.stranded
    if not is_file_written:
        # A returning entry stays in our config until the assistant's file has it, so that a crash
        # cannot lose it. Until then the list keeps its old format number, because no gateway
        # serves an outdated list.
        servers |= {server.name: server.entry for server in plan.returning}
        changes["copies"] = tuple(name for name in servers if name in plan.listed.entries)
        if plan.earlier and plan.returning:
            changes["format"] = plan.earlier.format
    return plan.saved.model_copy(update=changes | {"servers": servers})
