"""Which tools may compete at all. Policy never reads the query."""

import re
from functools import lru_cache
from typing import NamedTuple, Self

from mcp_router.core.answer import Cause
from mcp_router.core.profile import ToolProfile
from mcp_router.core.request import Request
from mcp_router.core.restrictions import PERMISSION_SEPARATOR

_BETWEEN_WORDS = re.compile(r"[\s/+&'\"()]+")


class Policy(NamedTuple):
    """The part of a request that rules tools out."""

    scope: str
    required: frozenset[str]
    forbidden: frozenset[str]
    server: str | None

    @classmethod
    def of(cls, request: Request, server: str | None) -> Self:
        required = _folded(request.required_permissions)
        forbidden = _folded(request.forbidden_permissions)
        return cls(request.scope, required, forbidden, server)

    def cause_against(self, tool: ToolProfile) -> Cause | None:
        """The first cause that rules the tool out, if any does."""
        if tool.scope != self.scope or self.server not in (None, tool.server):
            return "out_of_scope"
        if not tool.enabled:
            return "disabled"
        if not self.required and not self.forbidden:
            return None
        declared = _folded(tool.permissions)
        if (tool.annotations or {}).get("destructiveHint"):
            declared |= {"destructive"}
        if not self.required <= declared:
            return "missing_permissions"
        # "read/write" may be one name or two. Where in doubt, a prohibition holds.
        words = {word for name in declared for word in _BETWEEN_WORDS.split(name)}
        return "forbidden_permissions" if self.forbidden & (declared | words) else None


@lru_cache(maxsize=256)
def _folded(permissions: tuple[str, ...]) -> frozenset[str]:
    names = [name.strip() for text in permissions for name in PERMISSION_SEPARATOR.split(text)]
    return frozenset(name.casefold() for name in names if name)
