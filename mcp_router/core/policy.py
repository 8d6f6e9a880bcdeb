"""Which tools may compete at all. Policy never reads the query."""

import re
from functools import lru_cache
from typing import NamedTuple, Self

from mcp_router.common.names import matches
from mcp_router.core.answer import Cause
from mcp_router.core.profile import ToolProfile, is_destructive
from mcp_router.core.request import Granted, Request
from mcp_router.core.restrictions import PERMISSION_SEPARATOR

_BETWEEN_WORDS = re.compile(r"[\s/+&'\"()]+")


class Policy(NamedTuple):
    """The part of a request that rules tools out. A permission in it may be a glob pattern."""

    scope: str
    granted: Granted
    required: frozenset[str]
    forbidden: frozenset[str]
    server: str | None

    @classmethod
    def of(cls, request: Request, server: str | None) -> Self:
        """The policy of a request. With `server`, only that server's tools compete."""
        required = _folded(request.required_permissions)
        forbidden = _folded(request.forbidden_permissions)
        return cls(request.scope, request.granted_permissions, required, forbidden, server)

    @property
    def checks_permissions(self) -> bool:
        """Whether any tool could be ruled out by its permissions."""
        return self.granted is not None or bool(self.required or self.forbidden)

    def cause_against(self, tool: ToolProfile) -> Cause | None:
        """The first cause that rules the tool out, if any does."""
        if tool.scope != self.scope or self.server not in (None, tool.server):
            return "out_of_scope"
        if not tool.enabled:
            return "disabled"
        if not self.checks_permissions:
            return None
        if not is_granted(tool, self.granted):
            return "not_granted"
        declared = _folded(tool.permissions)
        if is_destructive(tool):
            declared |= {"destructive"}
        if not all(matches(declared, [required]) for required in self.required):
            return "missing_permissions"
        # Where in doubt, a prohibition holds: "read/write" may be one name or two, and a tool
        # that declares "billing:*" has "billing:write" too.
        words = {word for name in declared for word in _BETWEEN_WORDS.split(name)}
        if matches(declared | words, self.forbidden) or matches(self.forbidden, declared):
            return "forbidden_permissions"
        return None


def is_granted(tool: ToolProfile, granted: Granted) -> bool:
    """Whether every permission that the tool needs is among those granted."""
    if granted is None:
        return True
    return all(matches([needed], _folded(granted)) for needed in _folded(tool.permissions))


@lru_cache(maxsize=256)
def _folded(permissions: tuple[str, ...]) -> frozenset[str]:
    names = [name.strip() for text in permissions for name in PERMISSION_SEPARATOR.split(text)]
    return frozenset(name.casefold() for name in names if name)
