"""Replacing a file's servers with the gateway, and putting them back.

An entry is never in neither place. It goes into our config before it leaves the assistant's file,
and back into that file before it leaves our config. Where it is in both, the assistant's counts.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.saved_lists import SavedList
from mcp_router.setup.discovery import Source
from mcp_router.setup.draft import Draft
from mcp_router.setup.gateway_entry import refreshed
from mcp_router.setup.plan import Plan, gateways_in, held_entries
from mcp_router.setup.record import Record


def remember(source: Source, plans: Sequence[Plan], record: Record) -> None:
    """Save copies of the servers that can move, and leave the assistant's file alone."""
    edited = any(one.edited for one in record.lists_of(source.file))
    record.replace(source.file, _saved(plans, "copied", edited=edited))


def apply(source: Source, plans: Sequence[Plan], record: Record) -> Path | None:
    """Make the file as planned, and return its backup if it changed.

    Raises:
        InputError: The file cannot be changed without loss, and so is as it was.
    """
    try:
        draft = Draft(source.file)  # anew, as the assistant may have written it during the survey
        for plan in plans:
            if (value_at(draft.document, plan.listed.key) or {}) != plan.listed.entries:
                raise InputError(f"{source.file}: its servers have just been changed; try again")
            draft.change(plan.listed.key, _changes(plan, source))
        record.replace(source.file, _saved(plans, "moving", edited=True))
        backup = draft.save()
    except InputError:
        record.replace(source.file, _saved(plans, "copied", edited=False))
        raise
    record.replace(source.file, _saved(plans, "moved", edited=True))
    return backup


def undo(source: Source, record: Record) -> list[str]:
    """Put the servers back and take the gateway out. Return the names of those put back.

    Raises:
        InputError: The file cannot be changed without loss, and so nothing was.
    """
    draft = Draft(source.file)
    names: list[str] = []
    for listed in source.lists:
        held = held_entries(listed, record.list_at(listed.file, listed.key))
        draft.change(listed.key, dict.fromkeys(gateways_in(listed)) | held)
        names += held
    draft.save()
    record.replace(source.file, [])
    return list(dict.fromkeys(names))


def _changes(plan: Plan, source: Source) -> dict[str, Any]:
    changes: dict[str, Any] = {
        server.name: server.entry if server.stays else None for server in plan.servers
    }
    written = gateways_in(plan.listed)
    if plan.gateway is None:
        return changes | dict.fromkeys(written)
    fresh, entries = plan.gateway, plan.listed.entries
    updated = {name: refreshed(entries[name], fresh, source.assistant) for name in written}
    return changes | (updated or {plan.gateway_name: fresh})


def _saved(
    plans: Sequence[Plan], stage: Literal["copied", "moving", "moved"], *, edited: bool
) -> Iterable[SavedList]:
    """Until the file has been written, a server that is on its way back is still ours to keep."""
    if not any(plan.servers or plan.held for plan in plans):
        return
    for plan in plans:
        moving = {server.name: server.entry for server in plan.moving}
        servers = moving if stage == "moved" else plan.held | moving
        copies = tuple(name for name in moving if stage == "copied" and name not in plan.held)
        changes = {"servers": servers, "copies": copies, "edited": edited}
        saved = plan.saved.model_copy(update=changes)
        if servers or plan.servers:
            yield saved
        elif saved.exclude_servers:  # a project that turns some of the user's servers off
            yield saved.model_copy(update={"snapshots": None, "exclude_tools": ()})
