"""Converting and checking a model's arguments, by a tool's JSON Schema."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, count, islice, repeat
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import UnknownType, best_match

from mcp_router.common.errors import InputError, quoted, unknown_name
from mcp_router.common.limits import check_depth
from mcp_router.common.text import shortened
from mcp_router.schema.structure import COMBINATORS, items_of, properties_of, resolve, walk

_MOST_FAULTS = 5
_MOST_STEPS = 2_000
_MOST_FORMS = 100
# The subschemas under these keywords describe the same value as their parent does.
_SAME_VALUE = frozenset({"$ref", *COMBINATORS})
_SIMPLE_KEYWORDS = (
    *("type", "enum", "const", "required"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)

_Place = tuple[str | int, ...]


def check_json(arguments: dict[str, Any]) -> None:
    """Raise an `InputError` unless the arguments can be sent as JSON."""
    check_depth(arguments)
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"the arguments should be JSON values: {error}") from None


def converted(arguments: dict[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with strings parsed as JSON where the schema wants another type.

    Models often send a number, a flag or a list as a string. A string is replaced only if the
    schema accepts no string there, and does accept the type of the parsed value.

    >>> schema = {"properties": {"count": {"type": "integer"}, "zip": {"type": "string"}}}
    >>> converted({"count": "5", "zip": "5"}, schema)
    {'count': 5, 'zip': '5'}
    """
    steps = count()

    def convert(value: Any, rules: Any) -> Any:
        if not isinstance(value, str | dict | list) or next(steps) > _MOST_STEPS:
            return value
        forms = list(islice(walk(rules, schema, _SAME_VALUE), _MOST_FORMS))
        if isinstance(value, str):
            value = _read_as(value, _types_of(forms))
        if not isinstance(value, dict | list):
            return value
        choices = defaultdict(list)
        for form in forms:
            for key, _, part_rules in _parts(value, form):
                choices[key].append(part_rules)
        copy: Any = value.copy()
        for key, alternatives in choices.items():
            copy[key] = convert(copy[key], {"anyOf": alternatives})
        return copy

    members: dict[str, Any] = convert(arguments, schema)
    return members


def _types_of(forms: Iterable[Mapping[str, Any]]) -> list[Any]:
    """The JSON types that a value may have, given every branch of its schema."""
    types = []
    for form in forms:
        choices = [form["const"]] if "const" in form else items_of(form, "enum")
        if "type" in form:
            types += items_of(form, "type") or [form["type"]]
        elif choices:
            has_text = any(isinstance(choice, str) for choice in choices)
            types += ["string"] if has_text else ["number", "boolean"]
        elif _SAME_VALUE.isdisjoint(form):  # this form takes a value of any type
            types.append("string")
    return types


def _read_as(text: str, types: list[Any]) -> Any:
    """The text parsed as JSON if that gives one of `types`, unless `types` allows a string."""
    if "string" in types:
        return text
    with suppress(ValueError, RecursionError, UnknownType, TypeError):
        value = json.loads(text.lower() if text in ("True", "False") else text)
        check_depth(value)
        if any(Draft202012Validator({}).is_type(value, each) for each in types):
            return value
    return text


def check_foreign_arguments(arguments: dict[str, Any], schema: Mapping[str, Any]) -> None:
    """Raise an `InputError` for what is certainly wrong in the arguments of a server's tool.

    Full validation would refuse calls that the server accepts (`multipleOf` on floats, OpenAPI's
    `nullable`), and a server's `pattern`, `anyOf` or `uniqueItems` could make validation run for
    ever. So each value is checked only against simple keywords, such as `type` and `required`, and
    the number of steps is bounded. The server checks the rest.
    """
    _refuse(_certain_faults(arguments, schema))


def _certain_faults(arguments: object, root: Mapping[str, Any]) -> Iterator[ValidationError]:
    pending: deque[tuple[_Place, Any, Any]] = deque([((), arguments, root)])
    steps_left = _MOST_STEPS
    while pending:
        steps_left -= 1
        if steps_left <= 0:
            return
        place, value, schema = pending.popleft()
        # Null is not checked, since schemas have too many ways to allow it. Nor is a subschema
        # with an `$id`, since the `$id` changes what the references inside it point at.
        if value is None or not isinstance(schema, Mapping) or (place and "$id" in schema):
            continue
        if "$ref" in schema:  # older drafts ignore the keywords beside a `$ref`
            pending.append((place, value, resolve(schema["$ref"], root)))
            continue
        steps_left -= sum(len(each) for each in schema.values() if isinstance(each, list | dict))
        if steps_left > 0:
            yield from _faults_of(value, schema, place)
            inner = islice(_parts(value, schema), max(0, steps_left - len(pending)))
            pending += (((*place, key), part, rules) for key, part, rules in inner)


def _faults_of(value: object, schema: Mapping[str, Any], place: _Place) -> list[ValidationError]:
    """The faults of one value against the simple keywords, without looking into its parts."""
    rules = {keyword: schema[keyword] for keyword in _SIMPLE_KEYWORDS if keyword in schema}
    members = properties_of(schema)
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        rules |= {"properties": dict.fromkeys(members, True), "additionalProperties": False}
    if isinstance(rules.get("required"), list):  # zod lists a member with a default as required
        with_default = [
            name
            for name, member in members.items()
            if isinstance(member, Mapping) and "default" in member
        ]
        rules["required"] = [name for name in rules["required"] if name not in with_default]
    try:
        faults = list(islice(Draft202012Validator(rules).iter_errors(value), _MOST_FAULTS))
        if faults:
            Draft202012Validator.check_schema(rules)
    except (SchemaError, UnknownType, TypeError):  # the schema itself is malformed
        return []
    for fault in faults:
        fault.path.extend(place)
    return faults


def _parts(value: object, schema: Mapping[str, Any]) -> Iterator[tuple[str | int, Any, Any]]:
    """The key, the value and the schema of each member of an object or item of a list."""
    if isinstance(value, dict):
        members = properties_of(schema)
        yield from ((key, value[key], rules) for key, rules in members.items() if key in value)
        others = schema.get("additionalProperties")
        if isinstance(others, Mapping) and "patternProperties" not in schema:
            yield from ((key, part, others) for key, part in value.items() if key not in members)
    elif isinstance(value, list):
        rules_in_order = chain(items_of(schema, "prefixItems"), repeat(schema.get("items")))
        yield from zip(count(), value, rules_in_order)


def _refuse(faults: Iterable[ValidationError]) -> None:
    if first := list(islice(faults, _MOST_FAULTS)):
        raise InputError("; ".join(_describe(best_match([fault])) for fault in first))


def read_arguments(arguments: object, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Validate the arguments of one of our own tools, after correcting models' common mistakes.

    The mistakes are `null` for an unused member, a value sent as JSON text, and a lone string in
    place of a list.
    """
    members = schema["properties"]
    tidy = {}
    for name, value in as_object(arguments).items():
        if name not in members:
            tidy[name] = value
        elif value is not None:
            tidy[name] = _as_type(value, members[name]["type"])
    check_depth(tidy)
    _refuse(Draft202012Validator(schema).iter_errors(tidy))
    return tidy


def as_object(arguments: object) -> dict[str, Any]:
    """The arguments as a dict. They may be an object, JSON text, or absent (None or "")."""
    value = {} if arguments is None or arguments == "" else _as_type(arguments, "object")
    if not isinstance(value, Mapping):
        raise InputError(f"the arguments should be a JSON object (got {quoted(value)})")
    return dict(value)


def _as_type(value: object, wanted: str) -> object:
    if not isinstance(value, str) or wanted == "string":
        return value
    if wanted == "array" and not value.lstrip().startswith(("[", "{")):
        return [value]
    with suppress(ValueError, RecursionError):  # validation will report the unparsed text
        return json.loads(value)
    return value


def _describe(fault: ValidationError) -> str:
    place = ".".join(map(str, fault.absolute_path))
    schema: Any = fault.schema
    if fault.validator == "additionalProperties":
        known = schema.get("properties", {})
        given: Any = fault.instance
        message = unknown_name(next(name for name in given if name not in known), known)
    elif fault.validator in ("maxLength", "maxItems"):
        message = f"longer than the limit of {fault.validator_value:,}"
    else:
        # jsonschema quotes the whole value, which may be huge.
        message = shortened(
            fault.message.replace(repr(fault.instance), quoted(fault.instance)), 300
        )
    return f"{place}: {message}" if place else message
