"""Checking a model's arguments against a tool's JSON Schema."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

from mcp_router.common.errors import InputError, quoted, unknown_name
from mcp_router.common.limits import check_depth
from mcp_router.common.text import shortened

_MOST_FAULTS = 5


def _check(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> None:
    """Raise an `InputError` that names each member at fault."""
    # An empty registry resolves a `$ref` inside the schema, and never fetches one.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if faults := list(islice(validator.iter_errors(arguments), _MOST_FAULTS)):
        raise InputError("; ".join(_describe(best_match([fault])) for fault in faults))


def check_foreign_arguments(arguments: dict[str, Any], schema: Mapping[str, Any]) -> None:
    """Check arguments for a server's tool. If its schema cannot be applied, the server decides."""
    check_depth(arguments)
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"the arguments should be JSON values: {error}") from None
    try:
        _check(arguments, schema)
    except InputError:
        with suppress(SchemaError):
            validator_for(schema, Draft202012Validator).check_schema(dict(schema))
            raise
    except Exception:  # a remote or endless `$ref`, a pattern that only JavaScript reads...
        return


def read_arguments(arguments: object, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Check arguments for a tool of our own, after undoing the slips that models often make.

    Those are `null` for an unused member, any value as JSON text, and one item for a list.
    """
    members = schema["properties"]
    tidy = {
        name: _as_type(value, members[name]["type"]) if name in members else value
        for name, value in as_object(arguments).items()
        if value is not None or name not in members
    }
    check_depth(tidy)
    _check(tidy, schema)
    return tidy


def as_object(arguments: object) -> dict[str, Any]:
    """Arguments that came as an object, as its JSON text, or not at all."""
    value = {} if arguments is None or arguments == "" else _as_type(arguments, "object")
    if not isinstance(value, Mapping):
        raise InputError(f"the arguments should be a JSON object (got {quoted(value)})")
    return dict(value)


def _as_type(value: object, wanted: str) -> object:
    if not isinstance(value, str) or wanted == "string":
        return value
    if wanted == "array" and not value.lstrip().startswith(("[", "{")):
        return [value]
    with suppress(ValueError, RecursionError):  # left as text, it fails the check by name
        return json.loads(value)
    return value


def _describe(fault: ValidationError) -> str:
    place = ".".join(map(str, fault.absolute_path))
    schema: Any = fault.schema
    if fault.validator == "additionalProperties" and "patternProperties" not in schema:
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
