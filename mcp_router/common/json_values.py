"""Copying a JSON value, finding a part of it, and changing its strings."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_DEPTH, TOO_DEEP


def copied(value: Any, levels: int = MAX_DEPTH) -> Any:
    """A deep copy of the dicts and lists. Nesting deeper than `levels` raises `InputError`."""
    if not isinstance(value, dict | list):
        return value
    if not levels:
        raise InputError(TOO_DEEP)
    if isinstance(value, list):
        return [copied(item, levels - 1) for item in value]
    copy = dict(value)
    for key, item in value.items():
        if type(item) is not str:  # most items are strings, and skipping them speeds up indexing
            copy[key] = copied(item, levels - 1)
    return copy


def value_at(document: Any, key: Iterable[str]) -> Any:
    """The value at the end of a path of keys, or None if the path leads nowhere."""
    for name in key:
        if not isinstance(document, Mapping):
            return None
        document = document.get(name)
    return document


def with_each_text(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with `change` applied to every string in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [with_each_text(change, item) for item in value]
    if isinstance(value, dict):
        return {change(key): with_each_text(change, item) for key, item in value.items()}
    return value
