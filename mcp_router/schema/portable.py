"""Rewriting input schemas so that the model APIs accept them.

An API fails the whole request if it rejects one schema. A repaired schema may be looser than the
server's original, and calls are still checked against the original.
"""

from copy import deepcopy

from mcp_router.common.text import to_json
from mcp_router.schema.structure import (
    ALTERNATIVES,
    COMBINATORS,
    SUBSCHEMAS,
    Schema,
    items_of,
    parameters_of,
    pointer_of,
    properties_of,
    required_by,
    walk,
)

_REFUSED_AT_ROOT = (*COMBINATORS, "$ref", "enum", "const", "not")


def portable(schema: Schema) -> Schema:
    """A schema whose root is a plain object, and whose arrays all say what they hold.

    Args:
        schema: A tool's input schema. It is not changed.

    Returns:
        A copy, which differs only where an API would refuse it.

    >>> portable({"type": "object", "anyOf": [{"properties": {"ids": {"type": "array"}}}]})
    {'type': 'object', 'properties': {'ids': {'type': 'array', 'items': {}}}}
    """
    schema = deepcopy(schema)
    for part in walk(schema, None, SUBSCHEMAS):
        _repair(part)
    if not schema.keys().isdisjoint(_REFUSED_AT_ROOT):
        schema = _flattened(schema)
    return schema | {"type": "object", "properties": properties_of(schema)}


def with_note(schema: Schema, note: str) -> Schema:
    """The schema with one more sentence in its description."""
    return schema | {"description": f"{schema.get('description', '')} {note}".lstrip()}


def _repair(schema: Schema) -> None:
    """Rewrite, in place, the keywords that an API would reject.

    The APIs read every schema as draft 2020-12, whatever `$schema` says, and OpenAI requires
    `items` on every array.
    """
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    for bound in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(schema.get(bound), bool):
            del schema[bound]
    if schema.get("type") == "array" or "array" in items_of(schema, "type"):
        schema.setdefault("items", {})


def _flattened(root: Schema) -> Schema:
    """One object with the properties of all the root's branches."""
    forms, required = parameters_of(root)
    flat = {key: value for key, value in root.items() if key not in _REFUSED_AT_ROOT}
    flat["properties"] = {}
    for name, found in forms.items():
        flat["properties"][name] = found[0] if len(found) == 1 else {"anyOf": found}
    if required:
        flat["required"] = required
    for keyword in ALTERNATIVES:
        choices = [required_by(branch, root) for branch in items_of(root, keyword)]
        if choices and all(set(choice) - set(required) for choice in choices):
            flat = with_note(flat, f"Give {' or '.join(map(to_json, choices))}.")
    if branches := _redirect_references(root):
        definitions = flat["$defs"] if isinstance(flat.get("$defs"), dict) else {}
        flat["$defs"] = definitions | {"original": branches}
    return flat


def _redirect_references(root: Schema) -> Schema:
    """Point references into the root's branches at `$defs/original`, and return those branches.

    Some generators refer from one branch into another, and flattening removes the branches.
    """
    kept = {}
    for part in walk(root, None, SUBSCHEMAS):
        match pointer_of(part.get("$ref")):
            case [keyword, _, *_] if keyword in COMBINATORS and keyword in root:
                kept[keyword] = root[keyword]
                part["$ref"] = "#/$defs/original" + part["$ref"][1:]
    return kept
