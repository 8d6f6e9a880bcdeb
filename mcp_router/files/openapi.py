"""An OpenAPI 3 document as a catalog, with a tool for each operation. None is ever called."""

import re
from collections.abc import Iterator
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import copied, value_at
from mcp_router.schema.structure import (
    SUBSCHEMAS,
    Schema,
    items_of,
    merged,
    pointer_of,
    resolve,
    walk,
)

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_READING = ("get", "head", "options")
_MOST_DEFINITIONS = 50  # of one tool; in a large API nearly every schema leads to all the others


def is_openapi(document: Any) -> bool:
    """Whether a document describes an HTTP API."""
    return isinstance(document, dict) and ("openapi" in document or "swagger" in document)


def operations_in(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each operation, as MCP would define it. Another version of OpenAPI is an `InputError`."""
    if not str(document.get("openapi")).startswith("3"):
        raise InputError("is not OpenAPI 3. Convert it, or save its operations as a list of tools")
    for path, written in _object(document.get("paths"), document).items():
        item = _object(written, document)
        for method in _METHODS:
            if isinstance(item.get(method), dict):
                yield _tool(path, method, item, document)


def _tool(path: str, method: str, item: dict[str, Any], document: dict[str, Any]) -> dict[str, Any]:
    operation = item[method]
    texts = [operation.get("summary"), operation.get("description")]
    said = [text.strip() for text in texts if isinstance(text, str) and text.strip()]
    if operation.get("deprecated"):
        said.append("(Deprecated)")
    parameters = items_of(item, "parameters") + items_of(operation, "parameters")
    return {
        "name": operation.get("operationId") or re.sub(r"\W+", "_", f"{method} {path}").strip("_"),
        "description": "\n".join(dict.fromkeys(said)) or f"{method.upper()} {path}",
        "tags": [tag for tag in items_of(operation, "tags") if isinstance(tag, str)],
        "permissions": _scopes(operation if "security" in operation else document),
        "annotations": {"readOnlyHint": method in _READING, "destructiveHint": method == "delete"},
        "inputSchema": _schema(parameters, operation.get("requestBody"), document),
    }


def _scopes(secured: dict[str, Any]) -> list[str]:
    """Every scope that any way of authorizing asks for, so that a forbidden one is never missed."""
    scopes: list[str] = []
    for requirement in items_of(secured, "security"):
        for scheme in requirement if isinstance(requirement, dict) else ():
            scopes += map(str, items_of(requirement, scheme))
    return list(dict.fromkeys(scopes))


def _schema(parameters: list[Any], written_body: Any, document: dict[str, Any]) -> Schema:
    properties: Schema = {}
    required: dict[str, bool] = {}
    for parameter in (_object(each, document) for each in parameters):
        if isinstance(name := parameter.get("name"), str):
            about = {"description": parameter["description"]} if "description" in parameter else {}
            properties[name] = _object(parameter.get("schema"), None) | about
            required[name] = bool(parameter.get("required"))
    body = _object(written_body, document)
    if content := _object(body.get("content"), None):
        form = value_at(content.get("application/json") or next(iter(content.values())), ["schema"])
        members = merged(form, document)
        if members["properties"] and properties.keys().isdisjoint(members["properties"]):
            properties |= members["properties"]
            required |= dict.fromkeys(members["required"], True)
        else:
            properties["body"] = _object(form, None)
            required["body"] = bool(body.get("required"))
    schema: Schema = {"type": "object", "properties": copied(properties)}
    if any(required.values()):
        schema["required"] = [name for name, is_required in required.items() if is_required]
    return _with_definitions(schema, document)


def _with_definitions(schema: Schema, document: dict[str, Any]) -> Schema:
    """The schema, with copies of the document's parts that it refers to, the nearest first."""
    definitions: Schema = {}
    pending = [schema]
    for used in pending:  # it grows as we go
        for part in walk(used, None, SUBSCHEMAS):
            reference = part.get("$ref")
            if not isinstance(reference, str):
                continue
            del part["$ref"]
            name = re.sub(r"\W", "_", "_".join((pointer_of(reference) or [])[2:]), flags=re.ASCII)
            target = resolve(reference, document)
            if name not in definitions and target and len(definitions) < _MOST_DEFINITIONS:
                definitions[name] = copied(target)
                pending.append(definitions[name])
            if name in definitions:
                part["$ref"] = f"#/$defs/{name}"
    return schema | {"$defs": definitions} if definitions else schema


def _object(value: Any, document: dict[str, Any] | None) -> dict[str, Any]:
    """The value if it is an object. With `document`, a reference to one will do."""
    if document and isinstance(value, dict) and "$ref" in value:
        value = resolve(value["$ref"], document)
    return value if isinstance(value, dict) else {}
