"""Making an input schema cheaper without changing what it accepts."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

_HOLDERS = ("$defs", "definitions")


def trimmed(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema without the definitions that nothing refers to."""
    holders = {key: schema[key] for key in _HOLDERS if isinstance(schema.get(key), dict)}
    if not holders:
        return schema
    body = {key: value for key, value in schema.items() if key not in holders}
    used: dict[str, dict[str, Any]] = {key: {} for key in holders}
    pending = list(_references(body))
    while pending:
        root, *path = unquote(pending.pop()).split("/")
        if root != "#" or (len(path) == 1 and path[0] in holders):
            return schema  # an anchor or a URI could mean any definition
        if path and path[0] in holders:
            holder, name = path[0], path[1].replace("~1", "/").replace("~0", "~")
            if name in holders[holder] and name not in used[holder]:
                used[holder][name] = holders[holder][name]
                pending += _references(holders[holder][name])
    return body | {key: definitions for key, definitions in used.items() if definitions}


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(item, str):
                yield item
            else:
                yield from _references(item)
    elif isinstance(value, list):
        for item in value:
            yield from _references(item)
