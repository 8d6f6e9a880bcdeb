"""Saving a server's tools as a catalog file."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from mcp_router.core.errors import InputError
from mcp_router.core.text import to_json

# Safe on every file system, and distinct on those that ignore case.
_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,63}")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}") from None


def save_snapshot(folder: Path, server: str, tools: list[dict[str, Any]]) -> Path:
    """Write a `tools/list` result, so that a reader sees the old file or the new, never a part."""
    stem = server
    if not _PLAIN_NAME.fullmatch(server):
        digest = hashlib.sha256(ascii(server).encode()).hexdigest()[:8]
        stem = f"{re.sub('[^a-z0-9_-]', '_', server.lower())[:40]}-{digest}"
        tools = [tool | {"server": server} for tool in tools]  # the stem cannot say it
    file, draft = folder / f"{stem}.json", folder / f".{stem}.{os.getpid()}.tmp"
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as stream:
            stream.write(to_json({"tools": tools}, indent=1) + "\n")
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None
    return file
