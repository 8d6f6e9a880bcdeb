"""Catalogs from files and folders, and which server each tool is taken to be from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from os import PathLike
from os.path import abspath, expanduser
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mcp_router.common.errors import InputError, located
from mcp_router.common.limits import MAX_TOOLS, TOO_MANY_TOOLS
from mcp_router.core.profile import Definition, ToolProfile, listed, profiles
from mcp_router.files.folders import catalogs_at
from mcp_router.files.openapi import is_openapi, operations_in
from mcp_router.files.reader import STDIN, label
from mcp_router.files.shapes import definitions_of, holds_one_tool, listed_in

# Stems that say what a file is, and not whose.
_COMMON_STEMS = ("tools", "catalog", "functions", "index", "manifest", "mcp", "server")


class _Source(NamedTuple):
    file: Path
    definitions: list[Any]
    tools: list[ToolProfile]


def read_tools(paths: Iterable[str | PathLike[str]]) -> list[ToolProfile]:
    """The tools in catalog files, in their order.

    Args:
        paths: Files, folders of them, or `-` for standard input. A file's stem names its tools'
            server, and folders tell apart the files that share a stem.

    Raises:
        InputError: A file cannot be read, or is no catalog, or there are too many tools.
    """
    sources, room = [], MAX_TOOLS
    for path in paths:
        for file, documents in catalogs_at(Path(expanduser(path))).items():
            with located(label(file)):
                definitions = list(islice(definitions_of(file, documents), room + 1))
                if (room := room - len(definitions)) < 0:
                    raise InputError(TOO_MANY_TOOLS)
                if holds_one_tool(file, documents):
                    file = _named_for_its_server(file)
                server = None if file == STDIN else file.stem
                sources.append(_Source(file, definitions, _on_server(server, definitions)))
    return list(_told_apart(sources))


def tools_in(tools: Any) -> list[Definition]:
    """The definitions in a list of tools, an MCP `tools/list` result or an OpenAPI document."""
    if is_openapi(tools):
        return listed(operations_in(tools))
    if isinstance(tools, dict) and isinstance(tools.get("tools"), list):
        return listed(listed_in(tools))
    if isinstance(tools, BaseModel) and hasattr(tools, "next_cursor"):  # a `ListToolsResult`
        return listed(getattr(tools, "tools", tools))
    return listed(tools)


def _named_for_its_server(file: Path) -> Path:
    """A file of one tool has that tool's name, so the nearest folder names the server instead."""
    folders = Path(abspath(file)).parents
    for folder in folders[:-1]:
        if folder.name.lower() not in _COMMON_STEMS and folder.name[0] not in "_.":
            return folder.with_name(f"{folder.name}.json")
    return file


def _on_server(server: str | None, definitions: list[Any]) -> list[ToolProfile]:
    placed = []
    for tool in definitions:
        if isinstance(tool, dict) and tool.get("server") is None:
            tool = {**tool, "server": server}
        placed.append(tool)
    return profiles(placed)


def _told_apart(sources: list[_Source]) -> Iterator[ToolProfile]:
    """Make `wiki/tools.json` and `mail/tools.json` the servers `wiki` and `mail`.

    Callers store ids, so these keep the stem unless a tool would be lost as a duplicate.
    """
    ids: dict[str, dict[Path, set[str]]] = defaultdict(lambda: defaultdict(set))
    for file, _, tools in sources:
        if file != STDIN:
            ids[file.stem][_folder(file)].update(tool.id for tool in tools)
    servers, clashing = {}, set()
    for stem, by_folder in ids.items():
        holders = Counter(tool_id for held in by_folder.values() for tool_id in held)
        if any(count > 1 and tool_id.startswith(f"{stem}/") for tool_id, count in holders.items()):
            clashing.add(stem)
        for folder, name in _short_names(list(by_folder)).items():
            is_enough = stem.lower() in _COMMON_STEMS and name not in ids
            servers[folder, stem] = name if is_enough else f"{name}-{stem}"

    for file, definitions, tools in sources:
        if not (server := servers.get((_folder(file), file.stem))):
            yield from tools
            continue
        pairs = list(zip(tools, _on_server(server, definitions), strict=True))
        moved = {old.id: new.id for old, new in pairs} if file.stem in clashing else {}
        for old, new in pairs:
            fallback = old.fallback_id and moved.get(old.fallback_id, old.fallback_id)
            yield new.model_copy(update={"id": moved.get(old.id, old.id), "fallback_id": fallback})


def _folder(file: Path) -> Path:
    return Path(abspath(file)).parent


def _short_names(folders: list[Path]) -> dict[Path, str]:
    """Each folder's name without the start and the end that all share, if anything is left."""
    start = _shared_length(folder.parts for folder in folders)
    rests = [folder.parts[start:] for folder in folders]
    end = _shared_length(rest[::-1] for rest in rests)
    names = ("-".join(rest[: len(rest) - end]) for rest in rests)
    return {folder: name for folder, name in zip(folders, names, strict=True) if name}


def _shared_length(paths: Iterable[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
