"""Following a `$ref` inside a JSON Schema."""

from typing import Any
from urllib.parse import unquote


def target(reference: object, root: Any) -> Any:
    """What a JSON Pointer into `root` names, or None. Nothing is ever fetched."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    found = root
    try:
        for token in unquote(reference).split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            found = found[int(key) if isinstance(found, list) else key]
    except (LookupError, TypeError, ValueError):
        return None
    return found
