"""Saving a server's tools as a catalog file."""

import hashlib
import re
from pathlib import Path
from typing import Any

from mcp_router.common.text import to_json
from mcp_router.files.storage import write_whole

# Safe on every file system, and distinct on those that ignore case.
_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,63}")


def save_snapshot(folder: Path, server: str, tools: list[dict[str, Any]]) -> Path:
    """Write a server's tools as a `tools/list` result."""
    stem = server
    if not _PLAIN_NAME.fullmatch(server):
        digest = hashlib.sha256(ascii(server).encode()).hexdigest()[:8]
        stem = f"{re.sub('[^a-z0-9_-]', '_', server.lower())[:40]}-{digest}"
        tools = [tool | {"server": server} for tool in tools]  # the stem cannot say it
    file = folder / f"{stem}.json"
    write_whole(file, (to_json({"tools": tools}, indent=1) + "\n").encode())
    return file
