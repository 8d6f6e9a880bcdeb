"""Reading an OpenAPI 3 or Swagger 2 document as a catalog, with a tool for each operation.

The tools are only for selection: the API is never called.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError, located
from mcp_router.common.json_values import copied, value_at
from mcp_router.files.references import References, name_of, reference_in
from mcp_router.schema.structure import (
    ALTERNATIVES,
    COMBINATORS,
    SUBSCHEMAS,
    Schema,
    items_of,
    merged,
    properties_of,
    walk,
)

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_READING = ("get", "head", "options")
# OpenAPI 3 says to ignore these parameters, since other parts of a document settle them.
_IGNORED_HEADERS = ("accept", "content-type", "authorization")
# Swagger 2 writes these keywords of a schema in the parameter itself.
_KEYWORDS_IN_PLACE = (
    *("type", "format", "items", "default", "enum", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "multipleOf", "minItems", "maxItems", "uniqueItems"),
    *("exclusiveMinimum", "exclusiveMaximum"),
)
# In a large API nearly every schema refers to all the others, so a tool's `$defs` need a limit.
_MOST_DEFINITIONS = 50

_Object = dict[str, Any]


class _Operation(NamedTuple):
    path: str
    method: str
    fields: _Object
    shared_parameters: list[Any]


class _Argument(NamedTuple):
    name: str
    place: str
    schema: Any
    is_required: bool


class _Names:
    """Gives out each name once. A repeated one gets a number, as in `get_pets_2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._repeats: Counter[str] = Counter()

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._repeats[wanted] += 1
            name = f"{wanted}_{self._repeats[wanted] + 1}"
        self._taken.add(name)
        return name


def is_openapi(document: Any) -> bool:
    """Whether a document describes an HTTP API."""
    return isinstance(document, dict) and ("openapi" in document or "swagger" in document)


def operations_in(document: _Object, file: Path | None = None) -> Iterator[_Object]:
    """Each operation, as MCP would define it.

    Args:
        document: An OpenAPI 3 or Swagger 2 document.
        file: The document's file. Without it, references to other files cannot be followed.

    Raises:
        InputError: The version is unsupported, or a needed reference cannot be followed.
    """
    if _major(document.get("openapi")) != "3" and _major(document.get("swagger")) != "2":
        raise InputError(
            "is neither OpenAPI 3 nor Swagger 2. "
            "Convert it, or save its operations as a list of tools"
        )
    references = References(document, file)
    operations = list(_operations(document, references))
    for name, operation in zip(_tool_names(operations), operations, strict=True):
        secured = operation.fields if "security" in operation.fields else document
        with located(_label(operation.method, operation.path)):
            tags = _list(operation.fields.get("tags"), references)
            tool = {
                "name": name,
                "description": _description(operation, references),
                "tags": [tag for tag in tags if isinstance(tag, str)],
                "permissions": _scopes(secured, references),
                "annotations": _hints(operation.method),
                "inputSchema": _input_schema(_arguments(operation, references), references),
            }
        yield tool


def _major(version: object) -> str:
    return str(version).partition(".")[0]


def _label(method: str, path: str) -> str:
    return f"{method.upper()} {path}"


def _operations(document: _Object, references: References) -> Iterator[_Operation]:
    for path, written_item in _object(document.get("paths"), references).items():
        if str(path).startswith("x-"):  # This key is an extension, not a path.
            continue
        with located(path):
            item = _object(written_item, references)
            shared = _list(item.get("parameters"), references)
            by_method = {method: item.get(method) for method in _METHODS}
            by_method |= _object(item.get("additionalOperations"), references)
        for method, written in by_method.items():
            if isinstance(written, dict):
                with located(_label(str(method), path)):
                    fields = _object(written, references)
                yield _Operation(path, str(method).lower(), fields, shared)


def _tool_names(operations: list[_Operation]) -> Iterator[str]:
    """A distinct name for each operation. A generated name never displaces an `operationId`."""
    unclaimed = set(map(_operation_id, operations)) - {""}
    names = _Names(taken=unclaimed)
    for operation in operations:
        written = _operation_id(operation)
        if written in unclaimed:
            unclaimed.remove(written)
            yield written
        else:
            made_up = re.sub(r"\W+", "_", f"{operation.method} {operation.path}").strip("_")
            yield names.take(written or made_up)


def _operation_id(operation: _Operation) -> str:
    written = operation.fields.get("operationId")
    return str(written).strip() if isinstance(written, str | int) else ""


def _description(operation: _Operation, references: References) -> str:
    texts = [references.followed(operation.fields.get(key)) for key in ("summary", "description")]
    said = [text.strip() for text in texts if isinstance(text, str) and text.strip()]
    said = said or [_label(operation.method, operation.path)]
    if operation.fields.get("deprecated"):
        said.append("(Deprecated)")
    return "\n".join(dict.fromkeys(said))


def _scopes(secured: _Object, references: References) -> list[str]:
    """The scopes of all the security alternatives, so that a forbidden scope is never missed."""
    scopes: list[str] = []
    for requirement in _list(secured.get("security"), references):
        for listed in _object(requirement, references).values():
            scopes += map(str, _list(listed, references))
    return list(dict.fromkeys(scopes))


def _hints(method: str) -> dict[str, bool]:
    """The MCP annotations for an HTTP method.

    A `POST` or a `PUT` may destroy something too, so `destructiveHint` is never set to false.
    """
    if method == "delete":
        return {"readOnlyHint": False, "destructiveHint": True}
    return {"readOnlyHint": method in _READING}


def _arguments(operation: _Operation, references: References) -> list[_Argument]:
    """The operation's parameters, followed by the members of its body.

    The body is a single argument, `body`, if it cannot be split into members, or if a member has
    the name of a parameter.
    """
    parameters = _parameters(operation, references)
    arguments = [parameter for parameter in parameters if parameter.place != "body"]
    bodies = [parameter for parameter in parameters if parameter.place == "body"]  # Swagger 2's
    request = _object(operation.fields.get("requestBody"), references)
    if request.get("content"):
        schema = _content_schema(request, references)
        bodies.append(_Argument("body", "body", schema, bool(request.get("required"))))
    if not bodies:
        return arguments
    body = bodies[-1]._replace(name="body")
    members = _members(body.schema, references)
    taken = {argument.name for argument in arguments}
    if members and taken.isdisjoint(member.name for member in members):
        return arguments + members
    return [*arguments, body]


def _parameters(operation: _Operation, references: References) -> list[_Argument]:
    """The parameters of the path and of the operation, which wins if name and place are equal."""
    parameters = {}
    own = _list(operation.fields.get("parameters"), references)
    for written in operation.shared_parameters + own:
        parameter = _object(written, references)
        name = parameter.get("name")
        place = str(parameter.get("in", "query"))
        if not isinstance(name, str) or (place == "header" and name.lower() in _IGNORED_HEADERS):
            continue
        schema = _parameter_schema(parameter, references)
        is_required = place == "path" or bool(parameter.get("required"))
        parameters[name, place] = _Argument(name, place, schema, is_required)
    return list(parameters.values())


def _parameter_schema(parameter: _Object, references: References) -> Schema:
    if isinstance(parameter.get("schema"), dict):
        schema: Schema = parameter["schema"]
    elif "content" in parameter:
        schema = _content_schema(parameter, references)
    else:
        schema = {key: value for key, value in parameter.items() if key in _KEYWORDS_IN_PLACE}
    if schema.get("type") == "file":  # Swagger 2 has this type, but JSON Schema does not.
        schema = schema | {"type": "string", "format": "binary"}
    description = references.followed(parameter.get("description"))
    return schema | {"description": description} if isinstance(description, str) else schema


def _content_schema(holder: _Object, references: References) -> Schema:
    """The schema of a body's or a parameter's JSON, or failing that of its first media type."""
    content = _object(holder.get("content"), references)
    as_json = [media for name, media in content.items() if "json" in str(name)]
    for media in (content.get("application/json"), *as_json, *content.values()):
        schema = value_at(references.followed(media), ["schema"])
        if isinstance(schema, dict):
            return schema
    return {}


def _members(body: Schema, references: References) -> list[_Argument]:
    """The body's members, or none if an `anyOf` or `oneOf` branch adds some that would be lost."""
    whole = _merged(body, references)
    for keyword in ALTERNATIVES:
        for branch in items_of(whole, keyword):
            if _merged(branch, references)["properties"].keys() - whole["properties"].keys():
                return []
    return [
        _Argument(name, "body", schema, name in whole["required"])
        for name, schema in whole["properties"].items()
    ]


def _input_schema(arguments: list[_Argument], references: References) -> Schema:
    by_name = _by_distinct_name(arguments)
    properties = {name: copied(argument.schema) for name, argument in by_name.items()}
    schema: Schema = {"type": "object", "properties": properties}
    if required := [name for name, argument in by_name.items() if argument.is_required]:
        schema["required"] = required
    # Only body members are dropped for being read-only. A parameter, such as an id, may reuse the
    # schema of a read-only member and must still be sent.
    members = [name for name, argument in by_name.items() if argument.place == "body"]
    _remove(schema, {name for name in members if _is_read_only(properties[name], references)})
    definitions = _definitions(list(properties.values()), references)
    return schema | {"$defs": definitions} if definitions else schema


def _by_distinct_name(arguments: list[_Argument]) -> dict[str, _Argument]:
    """The arguments by unique name.

    When names clash, a path parameter keeps its name. Another parameter gets its place as a prefix,
    as in `query_id`.
    """
    by_name: dict[str, _Argument] = {}
    in_path = {argument.name for argument in arguments if argument.place == "path"}
    names = _Names()
    for argument in arguments:
        name = argument.name
        is_taken = name in by_name or name in in_path
        if is_taken and argument.place not in ("path", "body"):
            name = f"{argument.place}_{name}"
        by_name[names.take(name)] = argument
    return by_name


def _definitions(schemas: list[Any], references: References) -> Schema:
    """The `$defs` for these schemas: copies of what they refer to, the nearest first.

    The schemas are changed in place: they refer to the copies, and lose their read-only members. A
    reference beyond the limit of `_MOST_DEFINITIONS` is removed.
    """
    definitions: Schema = {}
    name_by_target: dict[int, str] = {}
    names = _Names()
    pending = list(schemas)
    for schema in pending:  # The loop appends to `pending`.
        for part in walk(schema, None, SUBSCHEMAS):
            _remove(part, _read_only_members(part, references))
            if (reference := reference_in(part)) is None:
                continue
            target = references.target(reference)
            if id(target) not in name_by_target and len(definitions) < _MOST_DEFINITIONS:
                name = names.take(name_of(reference))
                name_by_target[id(target)] = name
                definitions[name] = copied(target)
                pending.append(definitions[name])
            if id(target) in name_by_target:
                part["$ref"] = f"#/$defs/{name_by_target[id(target)]}"
            else:
                del part["$ref"]
    return definitions


def _read_only_members(schema: Schema, references: References) -> set[str]:
    """The names of the `readOnly` members, which belong in responses and not in requests."""
    if not schema.keys() & {"properties", "required", "allOf"}:
        return set()
    members = _merged(schema, references)["properties"]
    return {name for name, member in members.items() if _is_read_only(member, references)}


def _is_read_only(schema: Any, references: References) -> bool:
    for part in references.parts_of(schema):
        if "readOnly" in part:
            return part["readOnly"] is True
    return False


def _remove(schema: Schema, members: set[str]) -> None:
    """Take members out of a schema, and out of the branches that are written in it."""
    if not members:
        return
    for branch in walk(schema, None, COMBINATORS):
        for name in members:
            properties_of(branch).pop(name, None)
        required = [name for name in items_of(branch, "required") if str(name) not in members]
        if required:
            branch["required"] = required
        else:
            branch.pop("required", None)


def _merged(schema: Schema, references: References) -> Schema:
    return merged({"allOf": references.parts_of(schema)}, None)


def _object(value: Any, references: References) -> _Object:
    """The object that a value is or refers to, or else an empty dict."""
    value = references.followed(value)
    return value if isinstance(value, dict) else {}


def _list(value: Any, references: References) -> list[Any]:
    """The list that a value is or refers to, or else an empty list."""
    value = references.followed(value)
    return list(value) if isinstance(value, list | tuple) else []
