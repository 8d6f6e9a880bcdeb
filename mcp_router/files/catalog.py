"""Reading tools from catalog files and folders, and naming each tool's server."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from os import PathLike
from os.path import abspath, expanduser
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.limits import MAX_TOOLS, TOO_MANY_TOOLS
from mcp_router.core.profile import Definition, ToolProfile, listed, profiles
from mcp_router.files.folders import catalogs_at
from mcp_router.files.openapi import is_openapi, operations_in
from mcp_router.files.reader import STDIN, label
from mcp_router.files.shapes import definitions_of, holds_one_tool, listed_in

# These file stems are too generic to identify a server.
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
    sources = []
    room = MAX_TOOLS
    for path in paths:
        if not isinstance(path, str | PathLike):
            raise InputError(f"each path should be a text or a Path (got {quoted(path)})")
        for file, documents in catalogs_at(Path(expanduser(path))).items():
            with located(label(file)):
                definitions = list(islice(definitions_of(file, documents), room + 1))
                room -= len(definitions)
                if room < 0:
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
    """A path whose stem is the server's name, for a file that holds a single tool.

    Such a file is named after its tool, so the server is named after the nearest folder that has a
    distinctive name.
    """
    folders = Path(abspath(file)).parents
    for folder in folders[:-1]:
        if folder.name.lower() not in _COMMON_STEMS and folder.name[0] not in "_.":
            return folder.with_name(f"{folder.name}.json")
    return file


def _on_server(server: str | None, definitions: list[Any]) -> list[ToolProfile]:
    """The tools' profiles, with `server` given to each tool that names no server itself."""
    placed = []
    for tool in definitions:
        if isinstance(tool, dict) and tool.get("server") is None:
            tool = {**tool, "server": server}
        placed.append(tool)
    return profiles(placed)


def _told_apart(sources: list[_Source]) -> Iterator[ToolProfile]:
    """The tools, after giving files with the same stem different server names.

    For example, `wiki/tools.json` and `mail/tools.json` become the servers `wiki` and `mail`.
    Ids still start with the stem, because callers store them. They take the new server name only
    if two such files share an id, since one of those tools would be dropped as a duplicate.
    """
    ids_by_stem: dict[str, dict[Path, set[str]]] = defaultdict(lambda: defaultdict(set))
    for file, _, tools in sources:
        if file != STDIN:
            ids_by_stem[file.stem][_folder(file)].update(tool.id for tool in tools)
    servers = {}
    clashing_stems = set()
    for stem, by_folder in ids_by_stem.items():
        counts = Counter(tool_id for ids in by_folder.values() for tool_id in ids)
        if any(count > 1 and tool_id.startswith(f"{stem}/") for tool_id, count in counts.items()):
            clashing_stems.add(stem)
        for folder, name in _short_names(list(by_folder)).items():
            can_drop_stem = stem.lower() in _COMMON_STEMS and name not in ids_by_stem
            servers[folder, stem] = name if can_drop_stem else f"{name}-{stem}"

    for file, definitions, tools in sources:
        server = servers.get((_folder(file), file.stem))
        if not server:
            yield from tools
            continue
        pairs = list(zip(tools, _on_server(server, definitions), strict=True))
        moved = {old.id: new.id for old, new in pairs} if file.stem in clashing_stems else {}
        for old, new in pairs:
            fallback = old.fallback_id and moved.get(old.fallback_id, old.fallback_id)
            yield new.model_copy(update={"id": moved.get(old.id, old.id), "fallback_id": fallback})


def _folder(file: Path) -> Path:
    return Path(abspath(file)).parent


def _short_names(folders: list[Path]) -> dict[Path, str]:
    """A name for each folder: its path without the leading and trailing parts that all share.

    A folder of which nothing remains gets no name.
    """
    start = _shared_length(folder.parts for folder in folders)
    rests = [folder.parts[start:] for folder in folders]
    end = _shared_length(rest[::-1] for rest in rests)
    names = ("-".join(rest[: len(rest) - end]) for rest in rests)
    return {folder: name for folder, name in zip(folders, names, strict=True) if name}


def _shared_length(paths: Iterable[tuple[str, ...]]) -> int:
    """How many leading parts all the paths have in common."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
