"""Catalogs from files and folders."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from os import PathLike
from os.path import abspath, expanduser, isdir, realpath
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mcp_router.common.errors import InputError, located
from mcp_router.common.json_values import value_at
from mcp_router.common.limits import MAX_TOOLS, TOO_MANY_TOOLS
from mcp_router.core.formats import SCHEMA_KEYS, definitions_in
from mcp_router.core.profile import Definition, ToolProfile, listed, profiles
from mcp_router.core.restrictions import with_restrictions
from mcp_router.files.openapi import is_openapi, operations_in
from mcp_router.files.reader import STDIN, YAML_SUFFIXES, label, read_documents
from mcp_router.files.references import files_named_in

_JSON_SUFFIXES = (".json", ".jsonc")
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SUFFIXES = (*_JSON_SUFFIXES, *_LINES_SUFFIXES, *YAML_SUFFIXES, ".snap")
_LIST_KEYS = ("tools", "functionDeclarations", "function_declarations")
_TOOL_KEYS = {*ToolProfile.model_fields, "type", "disabled", "arguments", "_meta"}
# Our activity and usage logs are known by their starts, since a last line may be half written.
_LOG_STARTS = (b'{"at":"', b'{"query":"')
_SCRIPT_STARTS = (b"// Jest Snapshot", b"// Vitest Snapshot")
_START_BYTES = 4096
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
        for file, documents in _catalogs_at(Path(expanduser(path))).items():
            with located(label(file)):
                definitions = list(islice(_definitions(file, documents), room + 1))
                if (room := room - len(definitions)) < 0:
                    raise InputError(TOO_MANY_TOOLS)
                if _holds_one_tool(file, documents):
                    file = _named_for_its_server(file)
                server = None if file == STDIN else file.stem
                sources.append(_Source(file, definitions, _on_server(server, definitions)))
    return list(_told_apart(sources))


def tools_in(tools: Any) -> list[Definition]:
    """The definitions in a list of tools, an MCP `tools/list` result or an OpenAPI document."""
    if is_openapi(tools):
        return listed(operations_in(tools))
    if isinstance(tools, dict) and isinstance(tools.get("tools"), list):
        return listed(_listed(tools))
    if isinstance(tools, BaseModel) and hasattr(tools, "next_cursor"):  # a `ListToolsResult`
        return listed(getattr(tools, "tools", tools))
    return listed(tools)


def _catalogs_at(path: Path) -> dict[Path, list[Any]]:
    """The documents of a file, or of each catalog file in a folder."""
    if path == STDIN or not isdir(path):
        return {path: read_documents(path)}
    contents = {file: _documents_of(file) for file in _files_of(path) if not _is_our_log(file)}
    has_api = any(map(_holds_an_api, contents.values()))
    api_parts = _files_referred_to(contents) if has_api else set()
    catalogs = {}
    for file, documents in contents.items():
        if Path(realpath(file)) in api_parts and not _holds_an_api(documents):
            continue
        # A JSON file is meant as a catalog, unless it may be an OpenAPI document's unused part.
        if _is_json(file) and not has_api:
            catalogs[file] = documents
        elif _holds_queries(documents):
            continue
        elif _looks_like_a_catalog(file, documents):
            catalogs[file] = documents
        else:
            warnings.warn(f"{file}: passed over, since it is no catalog of tools", stacklevel=1)
    if not catalogs:
        raise InputError(f"{path}: the folder has no catalog in a .json, .jsonl or .yaml file")
    return catalogs


def _files_of(folder: Path) -> list[Path]:
    """JSON comes first, so that its tool counts where a file of another format repeats the id."""
    try:
        visible = [file for file in folder.iterdir() if not file.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    files = [file for file in visible if file.suffix.lower() in _SUFFIXES and not isdir(file)]
    return sorted(files, key=lambda file: (not _is_json(file), file))


def _is_json(file: Path) -> bool:
    return file.suffix.lower() in _JSON_SUFFIXES


def _is_our_log(file: Path) -> bool:
    return not _is_json(file) and _start_of(file).startswith(_LOG_STARTS)


def _documents_of(file: Path) -> list[Any]:
    """There are none in a file of the other formats that is blank, or is a test's JavaScript."""
    if not _is_json(file):
        start = _start_of(file)
        if _is_blank(start) or start.startswith(_SCRIPT_STARTS):
            return []
    return read_documents(file)


def _start_of(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(_START_BYTES)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None


def _is_blank(start: bytes) -> bool:
    """Whether this is a whole file, with nothing but comments."""
    lines = [line.strip() for line in start.splitlines() if line.strip()]
    return len(start) < _START_BYTES and all(line.startswith((b"#", b"//")) for line in lines)


def _holds_an_api(documents: list[Any]) -> bool:
    """The key alone is not enough: settings may have a section that is called `swagger`."""
    for document in filter(is_openapi, documents):
        version = str(document.get("openapi", document.get("swagger")))
        if "paths" in document or version[:1].isdigit():
            return True
    return False


def _files_referred_to(contents: dict[Path, list[Any]]) -> set[Path]:
    files: set[Path] = set()
    for file, documents in contents.items():
        files |= files_named_in(documents, file)
    return files


def _records(documents: list[Any]) -> Iterator[dict[str, Any]]:
    """The objects that are a file's lines, the items of its list, or its whole value."""
    for document in documents:
        items = document if isinstance(document, list) else [document]
        yield from (item for item in items if isinstance(item, dict))


def _holds_queries(documents: list[Any]) -> bool:
    return any(record.keys() >= {"query", "relevant"} for record in _records(documents))


def _looks_like_a_catalog(file: Path, documents: list[Any]) -> bool:
    """Whether a file seems meant as a catalog, even a faulty one."""
    if not documents:
        return False
    if documents == [[]] or _holds_an_api(documents) or any(map(_lists_tools, _records(documents))):
        return True
    is_one_object = isinstance(documents[0], dict) and not _is_by_line(file, documents)
    if is_one_object and not _holds_one_tool(file, documents):
        return False
    return any(map(_looks_like_a_tool, _records(documents)))


def _lists_tools(record: dict[str, Any]) -> bool:
    values = [record.get(key) for key in _LIST_KEYS] + [value_at(record, ["result", "tools"])]
    return any(isinstance(value, list | dict) for value in values)


def _looks_like_a_tool(record: dict[str, Any]) -> bool:
    """Settings and logs have names and ids too, but beside keys that no tool has."""
    if "in" in record:  # It is a parameter of an OpenAPI document.
        return False
    if record.keys() & {"description", "toolSpec", *SCHEMA_KEYS}:
        return True
    if isinstance(record.get("function"), dict):
        return True
    has_a_name = "name" in record or "id" in record
    return has_a_name and record.keys() <= _TOOL_KEYS


def _definitions(file: Path, documents: list[Any]) -> Iterator[Any]:
    by_line = _is_by_line(file, documents)
    for document in documents:
        if is_openapi(document):
            yield from operations_in(document, None if file == STDIN else file)
        elif (by_line and _is_one_tool(document)) or _holds_one_tool(file, documents):
            yield from definitions_in([document])
        else:
            yield from _listed(document)


def _is_by_line(file: Path, documents: list[Any]) -> bool:
    return len(documents) > 1 or file == STDIN or file.suffix.lower() in _LINES_SUFFIXES


def _holds_one_tool(file: Path, documents: list[Any]) -> bool:
    """A name alone is not enough: a `package.json` has one, and a description too."""
    if _is_by_line(file, documents) or not _is_one_tool(documents[0]):
        return False
    keys = documents[0].keys()
    if keys & {"function", "toolSpec"}:
        return True
    return bool(keys & {"name", "id"}) and ("version" not in keys or bool(keys & set(SCHEMA_KEYS)))


def _named_for_its_server(file: Path) -> Path:
    """Such a file is named for its tool, so the nearest folder with a name of its own stands in."""
    folders = Path(abspath(file)).parents
    for folder in folders[:-1]:
        if folder.name.lower() not in _COMMON_STEMS and folder.name[0] not in "_.":
            return folder.with_name(f"{folder.name}.json")
    return file


def _is_one_tool(line: Any) -> bool:
    if not isinstance(line, dict):
        return False
    return line.get("type") == "namespace" or not line.keys() & {"jsonrpc", "result", "tools"}


def _listed(document: Any) -> Iterator[Any]:
    """The tools in a list, or in a `tools/list` result with or without its JSON-RPC envelope."""
    beside = {}
    for key in ("result", *_LIST_KEYS):
        if isinstance(document, dict) and key in document:
            beside, document = document, document[key]
    if not isinstance(document, list):
        raise InputError('should be a list of tools, or a tools/list result: {"tools": [...]}')
    written = with_restrictions([beside])
    shared = {key: written[key] for key in ("enabled", "permissions") if key in written}
    for tool in definitions_in(document):
        yield {**shared, "function": tool} if shared and isinstance(tool, dict) else tool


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
