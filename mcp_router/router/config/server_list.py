"""The server lists that users already have."""

import logging
from collections.abc import Mapping
from os.path import expanduser, realpath
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.router.config.spec import ServerSpec, read_spec

logger = logging.getLogger("mcp_router.router")

_KEYS = ("mcpServers", "servers", "context_servers", "mcp_servers")


def read_server_list(document: Any, file: Path) -> dict[str, ServerSpec]:
    """The servers of a Claude, Cursor, Gemini CLI, VS Code, Zed, Codex or Nodecode config."""
    with located(file):
        specs = read_servers(_entries(document), file.absolute().parent)
    return {name: spec for name, spec in specs.items() if not _is_gateway_of(file, spec)}


def read_servers(entries: Mapping[str, Any], folder: Path) -> dict[str, ServerSpec]:
    specs = {}
    for name, entry in entries.items():
        if isinstance(entry, Mapping) and "settings" in entry and not {"command", "url"} & {*entry}:
            logger.warning("server %s is skipped: only Zed can start its extensions", quoted(name))
            continue
        with located(f"server {quoted(name)}"):
            if spec := entry if isinstance(entry, ServerSpec) else read_spec(entry, folder):
                specs[name] = spec
    return specs


def _entries(document: Any) -> dict[str, Any]:
    document = document if isinstance(document, dict) else {}
    lists = {key: document.get(key) for key in _KEYS}
    if isinstance(document.get("mcp"), dict):
        lists["mcp.servers"] = document["mcp"].get("servers")
    lists = {key: listed for key, listed in lists.items() if listed is not None}
    if not lists:
        raise InputError(f"has no server list. Looked for {', '.join(_KEYS)} and mcp.servers")
    entries: dict[str, Any] = {}
    for key, listed in lists.items():
        if not isinstance(listed, dict):
            raise InputError(f"{key}: should be an object, with an entry for each server's name")
        if repeated := entries.keys() & listed.keys():
            raise InputError(f"server {quoted(min(repeated))} is in two of the file's lists")
        entries |= listed
    return entries


def _is_gateway_of(file: Path, spec: ServerSpec) -> bool:
    """A gateway that is listed in its own config would start itself without end."""
    paths = (expanduser(arg.removeprefix("--config=")) for arg in spec.args if "\0" not in arg)
    return "gateway" in spec.args and realpath(file) in (
        realpath(Path(spec.cwd or "", path)) for path in paths
    )
