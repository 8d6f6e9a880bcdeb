"""Catalogs from files and folders."""

from collections.abc import Iterable
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, located
from mcp_router.common.limits import MAX_TOOLS, TOO_MANY_TOOLS
from mcp_router.core.profile import ToolProfile, profiles
from mcp_router.files.reader import STDIN, label, read_document

_SUFFIXES = (".json", ".jsonc")


def read_tools(paths: Iterable[str | PathLike[str]]) -> list[ToolProfile]:
    tools: list[ToolProfile] = []
    for path in paths:
        for file in _files_of(Path(expanduser(path))):
            document = read_document(file)
            with located(label(file)):
                listed = tool_list(document)
                if len(tools) + len(listed) > MAX_TOOLS:
                    raise InputError(TOO_MANY_TOOLS)
                tools += profiles(listed if file == STDIN else _on_server(file.stem, listed))
    return tools


def tool_list(document: Any) -> list[Any]:
    """The tools in a list, or in a `tools/list` result with or without its JSON-RPC envelope."""
    for key in ("result", "tools"):
        if isinstance(document, dict) and key in document:
            document = document[key]
    if not isinstance(document, list):
        raise InputError('should be a list of tools, or a tools/list result: {"tools": [...]}')
    return document


def _files_of(path: Path) -> list[Path]:
    try:
        if path == STDIN or not path.is_dir():
            return [path]
        visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if files := [file for file in visible if file.suffix.lower() in _SUFFIXES]:
        return files
    raise InputError(f"{path}: the folder has no .json or .jsonc file")


def _on_server(server: str, tools: list[Any]) -> list[Any]:
    return [
        {**tool, "server": server}
        if isinstance(tool, dict) and tool.get("server") is None
        else tool
        for tool in tools
    ]
