"""Which tools may compete at all. Policy never reads the query."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mcp_router.core.answer import Cause
from mcp_router.core.call import Call
from mcp_router.core.profile import ToolProfile


class _Standing(NamedTuple):
    scope: str
    enabled: bool
    permissions: frozenset[str]


class Policy:
    """A catalog's tools, grouped so that a call judges each distinct standing once."""

    def __init__(self, tools: Sequence[ToolProfile]) -> None:
        self._groups: dict[_Standing, list[int]] = defaultdict(list)
        for position, tool in enumerate(tools):
            standing = _Standing(tool.scope, tool.enabled, _folded(tool.permissions))
            self._groups[standing].append(position)

    def exclusions(self, call: Call, failed: int | None) -> dict[int, Cause]:
        """The position of each excluded tool, with the first cause that applies."""
        required = _folded(call.required_permissions)
        forbidden = _folded(call.forbidden_permissions)
        excluded: dict[int, Cause] = {}
        for standing, positions in self._groups.items():
            cause: Cause
            if standing.scope != call.scope:
                cause = "out_of_scope"
            elif not standing.enabled:
                cause = "disabled"
            elif not required <= standing.permissions:
                cause = "missing_permissions"
            elif forbidden & standing.permissions:
                cause = "forbidden_permissions"
            else:
                continue
            excluded.update(dict.fromkeys(positions, cause))
        if failed is not None and excluded.get(failed) not in ("out_of_scope", "disabled"):
            excluded[failed] = "already_failed"
        return excluded


def _folded(permissions: Sequence[str]) -> frozenset[str]:
    return frozenset(map(str.casefold, permissions))
