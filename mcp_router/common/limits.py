"""The size limits on input. Within these limits, cost grows linearly with size."""

from typing import Any

from mcp_router.common.errors import InputError

MAX_QUERY_CHARACTERS = 32_000
MAX_TOOLS = 100_000
MAX_FILE_BYTES = 128 * 2**20
MAX_DEPTH = 100

TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_TOOLS = f"more than the limit of {MAX_TOOLS:,} tools"


def check_depth(value: Any, levels: int = MAX_DEPTH) -> None:
    """Refuse JSON that is nested too deep, so that no later walk over it overflows the stack."""
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list):
        return
    if not levels:
        raise InputError(TOO_DEEP)
    for item in value:
        if not isinstance(item, str):
            check_depth(item, levels - 1)
