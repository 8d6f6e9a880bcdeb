"""The shapes of a catalog file: a list, a `tools/list` result, JSON Lines, or a single tool."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.core.formats import SCHEMA_KEYS, definitions_in
from mcp_router.core.restrictions import with_restrictions
from mcp_router.files.openapi import is_openapi, operations_in
from mcp_router.files.reader import STDIN

LINES_SUFFIXES = (".jsonl", ".ndjson")
LIST_KEYS = ("tools", "functionDeclarations", "function_declarations")


def definitions_of(file: Path, documents: list[Any]) -> Iterator[Any]:
    """Each tool in a file's documents, as it is written there."""
    by_line = is_by_line(file, documents)
    for document in documents:
        if is_openapi(document):
            yield from operations_in(document, None if file == STDIN else file)
        elif (by_line and _is_one_tool(document)) or holds_one_tool(file, documents):
            yield from definitions_in([document])
        else:
            yield from listed_in(document)


def is_by_line(file: Path, documents: list[Any]) -> bool:
    """Whether each line of the file is a JSON value of its own."""
    return len(documents) > 1 or file == STDIN or file.suffix.lower() in LINES_SUFFIXES


def holds_one_tool(file: Path, documents: list[Any]) -> bool:
    """Whether the whole file is one tool. A name is not enough, as a `package.json` has one."""
    if is_by_line(file, documents) or not _is_one_tool(documents[0]):
        return False
    keys = documents[0].keys()
    if keys & {"function", "toolSpec"}:
        return True
    is_package_manifest = "version" in keys and not keys & set(SCHEMA_KEYS)
    return bool(keys & {"name", "id"}) and not is_package_manifest


def _is_one_tool(line: Any) -> bool:
    if not isinstance(line, dict):
        return False
    return line.get("type") == "namespace" or not line.keys() & {"jsonrpc", "result", "tools"}


def listed_in(document: Any) -> Iterator[Any]:
    """The tools in a list, or in a `tools/list` result with or without its JSON-RPC envelope.

    An `enabled` or `permissions` that stands beside the list applies to every tool in the list.
    """
    parent = {}
    for key in ("result", *LIST_KEYS):
        if isinstance(document, dict) and key in document:
            parent = document
            document = parent[key]
    if not isinstance(document, list):
        raise InputError('should be a list of tools, or a tools/list result: {"tools": [...]}')
    written = with_restrictions([parent])
    shared = {key: written[key] for key in ("enabled", "permissions") if key in written}
    for tool in definitions_in(document):
        yield {**shared, "function": tool} if shared and isinstance(tool, dict) else tool
