"""The hooks that have an assistant ask the gateway for suggestions and approvals."""

from collections.abc import Collection
from contextlib import suppress
from os.path import isdir
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.reader import read_document
from mcp_router.files.storage import has_content, write_whole
from mcp_router.servers.assistants import Assistant
from mcp_router.servers.rules import is_our_hook
from mcp_router.setup.file_edit import FileEdit


def hook_files(assistant: Assistant, projects: Collection[str | None]) -> list[Path]:
    """Where hooks go for gateways in these projects. None is the user's, whose hooks serve all."""
    present = filter(isdir, filter(None, projects))  # a project that is gone is not made anew
    files = map(assistant.hook_file, [None] if None in projects else present)
    return list(filter(None, files))


def has_hooks(assistant: Assistant, gateway: str, file: Path) -> bool:
    """Whether a file has each of a gateway's hooks."""
    with suppress(InputError):
        document = read_document(file)
        for event in assistant.hooks(gateway):
            if not any(_is_for(gateway, group) for group in _groups(document, event, file)):
                return False
        return True
    return False


def set_hooks(assistant: Assistant, gateway: str, file: Path, *, wanted: bool) -> bool:
    """Put a gateway's hooks in a file, or take them out. Return whether that changed it.

    Raises:
        InputError: The file cannot be changed without loss.
    """
    is_new = not has_content(file)
    if not wanted and (is_new or not _may_have_ours(file)):
        return False
    if is_new:
        write_whole(file.resolve(), b"{}\n")
    edit = FileEdit(file)
    before = edit.document
    events: dict[str, Any] = {}
    for event, ours in assistant.hooks(gateway).items():
        groups = _groups(before, event, file)
        others = [group for group in groups if not _is_for(gateway, group)]
        if wanted and others == groups:
            events[event] = [*groups, ours]
        elif not wanted and others != groups:
            events[event] = others or None
    if not events:
        return False
    remaining = {**(before.get("hooks") or {}), **events}
    if any(value is not None for value in remaining.values()):
        edit.change(["hooks"], events)
    else:
        edit.change([], {"hooks": None})
    if edit.document or edit.has_comments or edit.earlier_form() or file.is_symlink():
        edit.save(back_up=not is_new)
    else:  # we made it
        file.unlink()
    return True


def _may_have_ours(file: Path) -> bool:
    """A fault in a file that we never touched is not ours to report."""
    with suppress(OSError):
        return b"mcp_tool" in file.read_bytes().replace(b"\0", b"")
    return True


def _groups(document: Any, event: str, file: Path) -> list[Any]:
    groups = value_at(document, ["hooks", event]) or []
    if not isinstance(groups, list):
        raise InputError(f"{file}: hooks.{event} should be a list")
    return groups


def _is_for(gateway: str, group: Any) -> bool:
    return is_our_hook(group) and group["hooks"][0].get("server") == gateway
