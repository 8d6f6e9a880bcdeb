"""Finding the catalog files in a folder that may also hold queries, logs and settings."""

import warnings
from collections.abc import Iterator
from os.path import isdir, realpath
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.core.formats import SCHEMA_KEYS
from mcp_router.core.profile import ToolProfile
from mcp_router.files.openapi import is_openapi
from mcp_router.files.reader import STDIN, YAML_SUFFIXES, read_documents
from mcp_router.files.references import files_named_in
from mcp_router.files.shapes import (
    LINES_SUFFIXES,
    LIST_KEYS,
    holds_one_tool,
    is_by_line,
)

_JSON_SUFFIXES = (".json", ".jsonc")
_SUFFIXES = (*_JSON_SUFFIXES, *LINES_SUFFIXES, *YAML_SUFFIXES, ".snap")
_TOOL_KEYS = {*ToolProfile.model_fields, "type", "disabled", "arguments", "_meta"}
# Our logs are recognized by their first bytes, since their last line may be half written.
_LOG_STARTS = (b'{"at":"', b'{"query":"')
_SCRIPT_STARTS = (b"// Jest Snapshot", b"// Vitest Snapshot")
_START_BYTES = 4096
_OUR_SECTIONS = {"mcp-router", "tool-router"}


def catalogs_at(path: Path) -> dict[Path, list[Any]]:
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
        if _is_json(file) and _is_our_config(file, documents):
            continue
        # Every other JSON file counts as a catalog, except beside an OpenAPI document, where the
        # file may be a part of that document to which nothing refers.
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
    """The folder's candidate files, JSON first, so that JSON wins when two files repeat an id."""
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
    """The file's documents. A non-JSON file has none if it is blank or a JavaScript snapshot."""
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
    """Whether `start` is the whole file, and holds nothing but comments and white space."""
    lines = [line.strip() for line in start.splitlines() if line.strip()]
    return len(start) < _START_BYTES and all(line.startswith((b"#", b"//")) for line in lines)


def _holds_an_api(documents: list[Any]) -> bool:
    """Whether any document is OpenAPI, and not just settings with a section called `swagger`."""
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


def _is_our_config(file: Path, documents: list[Any]) -> bool:
    """Whether the file holds only our settings, or the examples that were taught beside them."""
    if file.name.endswith(".taught.json"):
        return True
    document = next(iter(documents), None)
    return isinstance(document, dict) and bool(document) and document.keys() <= _OUR_SECTIONS


def _holds_queries(documents: list[Any]) -> bool:
    return any(record.keys() >= {"query", "relevant"} for record in _records(documents))


def _looks_like_a_catalog(file: Path, documents: list[Any]) -> bool:
    """Whether a file seems meant as a catalog, even a faulty one."""
    if not documents:
        return False
    if documents == [[]] or _holds_an_api(documents) or any(map(_lists_tools, _records(documents))):
        return True
    is_one_object = isinstance(documents[0], dict) and not is_by_line(file, documents)
    if is_one_object and not holds_one_tool(file, documents):
        return False
    return any(map(_looks_like_a_tool, _records(documents)))


def _lists_tools(record: dict[str, Any]) -> bool:
    values = [record.get(key) for key in LIST_KEYS] + [value_at(record, ["result", "tools"])]
    return any(isinstance(value, list | dict) for value in values)


def _looks_like_a_tool(record: dict[str, Any]) -> bool:
    """Whether a record seems to define a tool.

    A name or an id is not enough if there are also keys that no tool has, since settings and logs
    have names and ids too.
    """
    if "in" in record:  # Only an OpenAPI parameter has this key.
        return False
    if record.keys() & {"description", "toolSpec", *SCHEMA_KEYS}:
        return True
    if isinstance(record.get("function"), dict):
        return True
    has_a_name = "name" in record or "id" in record
    return has_a_name and record.keys() <= _TOOL_KEYS
