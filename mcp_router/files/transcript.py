"""The end of an assistant's transcript, as Claude Code or Codex writes it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.json_values import value_at
from mcp_router.common.names import EXECUTE, EXECUTE_READ_ONLY
from mcp_router.core.history import text_in

_END_BYTES = 2**19
_COMPACTED = (b'"compact_boundary"', b'"type":"compacted"')
# How the notes begin that an assistant writes as the user, such as Codex's of the environment.
_NOTES = ("<", "# AGENTS.md instructions", "[Request interrupted by user")
_MOST_MESSAGES = 3  # the last exchange, and the prompt itself if it is there already


class Transcript(NamedTuple):
    """What a selection needs of a conversation."""

    messages: tuple[dict[str, str], ...] = ()
    used: tuple[str, ...] = ()
    """The MCP tools that were called, oldest first."""
    size: int = 0
    may_have_forgotten: bool = False
    """Whether the model may have lost what it was shown before the last reading."""


def read_transcript(file: Path, last_size: int) -> Transcript:
    """Read the end. `last_size` is from the last reading. What cannot be read is left out."""
    if not os.path.isfile(file):  # a pipe would block
        return Transcript()
    try:
        with file.open("rb") as stream:
            size = stream.seek(0, os.SEEK_END)
            start = stream.seek(max(0, size - _END_BYTES))
            end = stream.read(_END_BYTES)
    except OSError:
        return Transcript()
    since = end[max(0, last_size - start) :]
    is_unbroken = start <= last_size <= size and not any(mark in since for mark in _COMPACTED)

    messages: list[dict[str, str]] = []
    used: list[str] = []
    for line in reversed(end.splitlines()):
        if len(messages) >= _MOST_MESSAGES and used:
            break
        is_wanted = b"mcp__" in line or len(messages) < _MOST_MESSAGES
        if not is_wanted or not (item := _item_in(line)):
            continue
        used[:0] = _tools_called_in(item)
        role, text = item.get("role"), text_in(item.get("content"))
        if role not in ("user", "assistant") or not text.strip() or text.startswith(_NOTES):
            continue
        if not messages or messages[0]["role"] != role:
            messages.insert(0, {"role": str(role), "content": text})
    return Transcript(tuple(messages), tuple(used), size, not is_unbroken)


def _item_in(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"isMeta": True} | {"isSidechain": True} | {"isCompactSummary": True}:
                pass
            case {"type": "user" | "assistant", "message": dict(item)}:
                return item
            case {"type": "response_item", "payload": dict(item)}:
                return item
    return {}


def _tools_called_in(item: dict[str, Any]) -> list[str]:
    content = item.get("content")
    names = []
    for block in content if isinstance(content, list) else [item]:
        match block:
            case {"type": "tool_use", "name": str(name), "input": arguments}:
                pass
            case {"type": "function_call", "name": str(name), "arguments": str(arguments)}:
                name = f"{block.get('namespace') or ''}__{name}".removeprefix("__")
                with suppress(ValueError, RecursionError):
                    arguments = json.loads(arguments)
            case _:
                continue
        if name.endswith((EXECUTE, EXECUTE_READ_ONLY)):
            names.append(str(value_at(arguments, ["tool_name"])))
        elif name.startswith("mcp__") and "__mcp_" not in name:
            server, _, tool = name.removeprefix("mcp__").partition("__")
            # A tool that the gateway lists has its own server's name in it already.
            names.append(tool if "__" in tool else f"{server}__{tool}")
    return names
