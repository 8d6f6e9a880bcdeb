"""Input schemas that the model APIs accept.

One schema that an API dislikes fails the whole request. A mended schema may be looser than the
server's own, against which each call is still checked.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from mcp_router.common.json_values import referred_to
from mcp_router.common.text import to_json

Schema = dict[str, Any]

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = (*_COMBINATORS, "$ref", "enum", "const", "not")
_HOLD_SCHEMAS = {
    *_COMBINATORS,
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("not", "if", "then", "else"),
}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_ORIGINAL = "#/$defs/original"
_MOST_REFERENCES = 100  # a longer chain of them could overflow the stack


def portable(schema: Schema) -> Schema:
    """A schema whose root is a plain object, and whose arrays all say what they hold.

    Args:
        schema: A tool's input schema. It is not changed.

    Returns:
        A copy, which differs only where an API would refuse it.

    >>> portable({"type": "object", "anyOf": [{"properties": {"ids": {"type": "array"}}}]})
    {'type': 'object', 'properties': {'ids': {'type': 'array', 'items': {}}}}
    """
    schema = _rewritten(schema, _mended)
    if not schema.keys().isdisjoint(_REFUSED_AT_ROOT):
        schema = _flattened(schema)
    return schema | {"type": "object", "properties": _member(schema, "properties", dict)}


def with_note(schema: Schema, note: str) -> Schema:
    """The schema with one more sentence in its description."""
    return schema | {"description": f"{schema.get('description', '')} {note}".lstrip()}


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """Apply `change` to every subschema, and to nothing that only looks like one."""
    if isinstance(schema, list):
        return [_rewritten(member, change) for member in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            copy[key] = _rewritten(value, change)
        elif key in _NAME_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: _rewritten(member, change) for name, member in value.items()}
    return change(copy)


def _mended(schema: Schema) -> Schema:
    """The APIs read draft 2020-12, whatever `$schema` says, and OpenAI insists on `items`."""
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    for bound in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(schema.get(bound), bool):
            del schema[bound]
    kind = schema.get("type")
    if "array" in (kind if isinstance(kind, list) else [kind]):
        schema.setdefault("items", {})
    return schema


def _flattened(root: Schema) -> Schema:
    """One object with the properties of all the root's branches."""
    forms: dict[str, list[Any]] = {}
    for branch in _branches(root, root, set()):
        for name, form in _member(branch, "properties", dict).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    flat = {key: value for key, value in root.items() if key not in _REFUSED_AT_ROOT}
    flat["properties"] = {
        name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()
    }
    if required := _required(root, root, {}):
        flat["required"] = required
    for key in ("anyOf", "oneOf"):
        choices = [_required(branch, root, {}) for branch in _member(root, key, list)]
        if choices and all(set(choice) - set(required) for choice in choices):
            flat = with_note(flat, f"Give {' or '.join(map(to_json, choices))}.")
    return _with_references_kept(flat, root)


def _branches(schema: Any, root: Schema, followed: set[str]) -> Iterator[Schema]:
    if isinstance(schema, dict):
        yield schema
        for key in _COMBINATORS:
            for branch in _member(schema, key, list):
                yield from _branches(branch, root, followed)
        if _is_new(reference := _member(schema, "$ref", str), followed):
            followed.add(reference)
            yield from _branches(referred_to(reference, root), root, followed)


def _required(schema: Any, root: Schema, followed: dict[str, list[str]]) -> list[str]:
    """The names that are required whichever branch is taken."""
    if not isinstance(schema, dict):
        return []
    names = [name for name in schema.get("required", []) if isinstance(name, str)]
    for branch in _member(schema, "allOf", list):
        names += _required(branch, root, followed)
    for key in ("anyOf", "oneOf"):
        if choices := [_required(branch, root, followed) for branch in _member(schema, key, list)]:
            names += [name for name in choices[0] if all(name in choice for choice in choices)]
    if _is_new(reference := _member(schema, "$ref", str), followed):
        followed[reference] = []  # for a definition that refers to itself
        followed[reference] = _required(referred_to(reference, root), root, followed)
    return list(dict.fromkeys(names + followed.get(reference, [])))


def _is_new(reference: str, followed: Collection[str]) -> bool:
    return reference not in followed and len(followed) < _MOST_REFERENCES


def _with_references_kept(flat: Schema, root: Schema) -> Schema:
    """Some generators point from one branch into another, so those branches must stay."""
    kept = {}

    def redirect(schema: Schema) -> Schema:
        reference = _member(schema, "$ref", str)
        for key in root.keys() & _COMBINATORS:
            if reference.startswith(f"#/{key}/"):
                kept[key] = root[key]
                schema["$ref"] = _ORIGINAL + reference[1:]
        return schema

    _rewritten(root, redirect)
    if kept:
        flat = flat | {"$defs": _member(flat, "$defs", dict) | {"original": dict(kept)}}
    return dict(_rewritten(flat, redirect))


def _member(schema: Schema, key: str, kind: type) -> Any:
    """A keyword's value, or an empty one if it is missing or of another type."""
    return schema[key] if isinstance(schema.get(key), kind) else kind()
