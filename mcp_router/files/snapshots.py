"""Saving a server's tools as a catalog file."""

import re
from pathlib import Path
from typing import Any

from mcp_router.common.text import digest, to_json
from mcp_router.files.storage import write_whole

# These names are legal on every file system, and stay distinct where case is ignored.
_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,63}")


def snapshot_name(server: str) -> str:
    """The name of the file for a server's tools."""
    if _PLAIN_NAME.fullmatch(server):
        return f"{server}.json"
    readable = re.sub("[^a-z0-9_-]", "_", server.lower())[:40]
    return f"{readable}-{digest(ascii(server))[:8]}.json"


def save_snapshot(
    folder: Path, server: str, tools: list[dict[str, Any]], mode: int = 0o666
) -> Path:
    """Write a server's tools as a `tools/list` result, and return the file."""
    file = folder / snapshot_name(server)
    if file.stem != server:
        tools = [tool | {"server": server} for tool in tools]
    write_whole(file, (to_json({"tools": tools}, indent=1) + "\n").encode(), mode)
    return file
