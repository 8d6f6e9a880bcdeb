"""Removing the hooks and settings that version 0.1 wrote into an assistant's files."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_router.common.json_values import value_at
from mcp_router.gateway.setup.file_edit import FileEdit, remove_drafts_of
from mcp_router.servers.assistants import claude_code, codex
from mcp_router.servers.lists import gateway_variables
from mcp_router.servers.saved_lists import SavedList

_HOOK_TOOLS = ("mcp_suggest_tools", "mcp_approve_call")
# Version 0.1 gave this Codex setting this value. Any other value is the user's own.
_GRACE_KEY = "mcp_optional_startup_grace_ms"
_OUR_GRACE = 9_999


def remove_hooks(lists: Iterable[SavedList]) -> Iterator[Path]:
    """Remove the hooks that version 0.1 installed for these lists. Yield each changed file.

    Raises:
        InputError: A file cannot be changed without loss.
    """
    outdated = [saved for saved in lists if saved.is_outdated]
    for file in dict.fromkeys(file for saved in outdated for file in _hook_files(saved)):
        remove_drafts_of(file)
        if _may_have_our_hooks(file) and _remove_hooks_from(file):
            yield file


def remove_settings(edit: FileEdit, lists: Iterable[SavedList]) -> None:
    """Remove version 0.1's startup grace period for Codex, and its gateway's `required` key."""
    for saved in lists:
        if saved.is_outdated and edit.document.get(_GRACE_KEY) == _OUR_GRACE:
            edit.change([], {_GRACE_KEY: None})
        entries = value_at(edit.document, saved.key) if saved.format == 1 else None
        for name, entry in (entries or {}).items():
            if gateway_variables(entry):
                edit.change([*saved.key, name], {"required": None})


def _hook_files(saved: SavedList) -> Iterator[Path]:
    if saved.assistant == "claude-code":
        yield claude_code.home() / "settings.json"
        if saved.project:
            yield Path(saved.project, ".claude/settings.local.json")
    elif saved.assistant == "codex":
        yield codex.home() / "hooks.json"
        if saved.project:
            yield Path(saved.project, ".codex/hooks.json")


def _may_have_our_hooks(file: Path) -> bool:
    """Search the raw bytes, so that a malformed file without our hooks causes no error."""
    with suppress(OSError):
        data = file.read_bytes().replace(b"\0", b"")  # UTF-16 pads each letter with a NUL
        return any(tool.encode() in data for tool in _HOOK_TOOLS)
    return False


def _remove_hooks_from(file: Path) -> bool:
    """Remove our hooks from one file, and return whether the file had any."""
    edit = FileEdit(file)
    events = value_at(edit.document, ["hooks"])
    if not isinstance(events, dict):
        return False
    remaining = {event: _without_ours(groups) for event, groups in events.items()}
    if remaining == events:
        return False
    if any(groups is not None for groups in remaining.values()):
        edit.change(["hooks"], remaining)
    else:
        edit.change([], {"hooks": None})
    if edit.document or edit.has_comments or edit.earlier_form() or file.is_symlink():
        edit.save()
    else:  # version 0.1 created the file only to hold the hooks
        file.unlink()
    return True


def _without_ours(groups: Any) -> Any:
    """One event's groups of hooks without our hooks, or None if no other hook remains."""
    if not groups or not isinstance(groups, list):
        return groups
    kept = []
    for group in groups:
        hooks = value_at(group, ["hooks"])
        if not hooks or not isinstance(hooks, list):
            kept.append(group)
        elif others := [hook for hook in hooks if value_at(hook, ["tool"]) not in _HOOK_TOOLS]:
            kept.append(group | {"hooks": others})
    return kept or None
