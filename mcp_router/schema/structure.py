"""Resolving a schema's references, walking its subschemas, and listing its parameters."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from mcp_router.common.limits import MAX_DEPTH

Schema = dict[str, Any]

ALTERNATIVES = ("anyOf", "oneOf")
COMBINATORS = ("allOf", *ALTERNATIVES)
DEFINITIONS = ("$defs", "definitions")
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "dependencies", *DEFINITIONS}
SUBSCHEMAS = frozenset(
    {
        *_BY_NAME,
        *COMBINATORS,
        *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
        *("not", "if", "then", "else"),
    }
)
"""The keywords that hold schemas. Others, such as `default`, may hold data that looks the same."""

_ESCAPES = re.compile("(?:%[0-9A-Fa-f]{2})+")
_MOST_NESTED = 100  # a longer chain of references could overflow the stack


class Parameters(NamedTuple):
    """The parameters of an input schema, gathered from all of its branches."""

    forms: dict[str, list[Any]]
    """For each parameter's name, the distinct schemas that the branches give it."""
    required: list[str]
    """The names that every branch requires."""


def pointer_of(reference: object) -> list[str] | None:
    """The keys that a `$ref` leads through, or None if it is no pointer into its own schema.

    >>> pointer_of("#/$defs/Gr%C3%B6%C3%9Fe~1cm")
    ['$defs', 'Größe/cm']
    """
    if not isinstance(reference, str):
        return None
    start, *tokens = _ESCAPES.sub(_unescaped, reference).split("/")
    if start != "#":
        return None
    return [token.replace("~1", "/").replace("~0", "~") for token in tokens]


def resolve(reference: object, root: Any) -> Any:
    """The part of `root` that a `$ref` points at, or None. Nothing is ever fetched."""
    pointer = pointer_of(reference)
    if pointer is None:
        return None
    try:
        for key in pointer:
            root = root[int(key)] if isinstance(root, list) else root[key]
    except (LookupError, TypeError, ValueError):
        return None
    return root


def walk(
    schema: object, root: object, through: Collection[str], levels: int = MAX_DEPTH
) -> Iterator[Schema]:
    """The schema and its subschemas, each once, breadth first.

    Args:
        schema: Where to start.
        root: What references point into.
        through: The keywords to go through. With `$ref` among them, references are followed.
        levels: How many levels of `properties` to visit, the first included.
    """
    seen = set()
    pending = [(schema, levels)]
    for part, left in pending:  # the loop appends to `pending`
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        for keyword, value in part.items():
            if keyword not in through:
                continue
            if keyword == "$ref":
                pending.append((resolve(value, root), left))
            elif isinstance(value, list | tuple):
                pending += [(item, left) for item in value]
            elif keyword not in _BY_NAME:
                pending.append((value, left))
            elif isinstance(value, dict) and left > 1:
                pending += [(item, left - 1) for item in value.values()]


def merged(schema: object, root: object) -> Schema:
    """The schema with its `$ref` and `allOf` merged in. The nearest value of a keyword wins.

    The result always has `properties` and `required`. It keeps a `$ref` only if that reference
    cannot be resolved.
    """
    keywords: Schema = {}
    properties: Schema = {}
    required: list[str] = []
    for part in walk(schema, root, ("$ref", "allOf")):
        for keyword, value in part.items():
            if keyword != "$ref" or resolve(value, root) is None:
                keywords.setdefault(keyword, value)
        for name, form in properties_of(part).items():
            properties.setdefault(str(name), form)
        required += _own_required(part)
    return keywords | {"properties": properties, "required": required}


def parameters_of(root: object) -> Parameters:
    """The parameters of an input schema, including those behind `$ref` and in its branches."""
    forms: dict[str, list[Any]] = {}
    for branch in walk(root, root, ("$ref", *COMBINATORS)):
        for name, form in properties_of(branch).items():
            known = forms.setdefault(str(name), [])
            if form not in known:
                known.append(form)
    return Parameters(forms, required_by(root, root))


def required_by(schema: object, root: object) -> list[str]:
    """The names that a schema requires, whichever of its branches is taken."""
    known: dict[int, list[str]] = {}

    def names_of(part: object, levels: int) -> list[str]:
        if not isinstance(part, dict) or not levels:
            return []
        if id(part) in known:
            return known[id(part)]
        known[id(part)] = []  # ends the recursion if a definition refers to itself
        names = _own_required(part)
        for branch in [resolve(part.get("$ref"), root), *items_of(part, "allOf")]:
            names += names_of(branch, levels - 1)
        for keyword in ALTERNATIVES:
            choices = [names_of(branch, levels - 1) for branch in items_of(part, keyword)]
            if choices:
                shared = set(choices[0]).intersection(*choices)
                names += [name for name in choices[0] if name in shared]
        known[id(part)] = list(dict.fromkeys(names))
        return known[id(part)]

    return names_of(schema, _MOST_NESTED)


def properties_of(schema: Mapping[str, Any]) -> Schema:
    """A schema's own `properties`, or an empty dict if they are missing or malformed."""
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def items_of(schema: Mapping[str, Any], keyword: str) -> list[Any]:
    """The list under a keyword, or an empty list if the keyword holds anything else."""
    value = schema.get(keyword)
    return list(value) if isinstance(value, list | tuple) else []


def _own_required(schema: Schema) -> list[str]:
    return [name for name in items_of(schema, "required") if isinstance(name, str)]


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("%", "")).decode(errors="replace")
