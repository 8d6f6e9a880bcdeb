"""Copying a JSON value, and finding a part of one."""

import re
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_DEPTH, TOO_DEEP

_ESCAPED_ASCII = re.compile("%([2-7][0-9A-Fa-f])")


def copied(value: Any, levels: int = MAX_DEPTH) -> Any:
    """A copy that shares no dict or list with the value. One nested too deep is refused."""
    if not isinstance(value, dict | list):
        return value
    if not levels:
        raise InputError(TOO_DEEP)
    if isinstance(value, list):
        return [item if type(item) is str else copied(item, levels - 1) for item in value]
    return {k: item if type(item) is str else copied(item, levels - 1) for k, item in value.items()}


def referred_to(reference: object, root: Any) -> Any:
    """The part of `root` that a `$ref` points at, or None. Nothing is ever fetched."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    pointer = _ESCAPED_ASCII.sub(lambda escape: chr(int(escape[1], 16)), reference)
    try:
        for token in pointer.split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            root = root[int(key) if isinstance(root, list) else key]
    except (LookupError, TypeError, ValueError):
        return None
    return root
