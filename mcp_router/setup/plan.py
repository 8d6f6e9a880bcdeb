"""One list as setup would leave it: which servers are behind the gateway, and which are not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp_router.core.profile import ToolProfile
from mcp_router.files.saved_lists import SavedList
from mcp_router.router.config.server_list import ServerList
from mcp_router.router.config.spec import ServerSpec
from mcp_router.setup.gateway_entry import is_our_entry


@dataclass
class Server:
    """What the survey found out about one server."""

    name: str
    entry: Any = field(repr=False)
    spec: ServerSpec
    state: str = "not started"
    tools: list[ToolProfile] | None = None
    stays: str = ""
    """Why it belongs in the assistant's own list, or nothing."""
    fault: str = ""
    """Why it did not start."""


@dataclass
class Plan:
    """A list, its servers, and the gateway that would stand for them."""

    listed: ServerList
    """As the file has it now."""
    earlier: SavedList | None
    saved: SavedList
    """What our config is to say of it, but for its servers."""
    servers: list[Server] = field(default_factory=list)
    gateway_name: str = ""
    gateway: dict[str, Any] | None = None

    @property
    def moving(self) -> list[Server]:
        """The servers that belong behind the gateway, whether or not they are there yet."""
        return [server for server in self.servers if not server.stays]

    @property
    def held(self) -> dict[str, Any]:
        """The entries that only our config has now."""
        return held_entries(self.listed, self.earlier)


def served_with(plan: Plan, plans: Sequence[Plan]) -> list[Server]:
    """What a list's gateway serves. A project's entry hides the user's, and so stands for both."""
    return [s for one in plans if one is plan or not one.listed.project for s in one.moving]


def held_entries(listed: ServerList, saved: SavedList | None) -> dict[str, Any]:
    """The entries that were taken out of a list, and that the user has not written anew.

    A mere copy whose original is gone was deleted by the user. But if the list has a gateway that
    setup did not put there, then the user moves servers by hand, and has moved this one.
    """
    if saved is None:
        return {}
    by_hand = not saved.edited and gateways_in(listed)
    return {
        name: entry
        for name, entry in saved.servers.items()
        if name not in listed.entries and (by_hand or name not in saved.copies)
    }


def gateways_in(listed: ServerList) -> list[str]:
    """The names of our own entries in a list."""
    return [name for name, entry in listed.entries.items() if is_our_entry(entry)]
