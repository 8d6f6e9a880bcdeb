"""One list as setup would leave it: which servers are behind the gateway, and which are not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp_router.core.profile import ToolProfile
from mcp_router.router.client.listing import Listing
from mcp_router.router.client.saved import SavedListing
from mcp_router.servers.lists import ServerList
from mcp_router.servers.rules import Rulebook
from mcp_router.servers.saved_lists import SavedList
from mcp_router.servers.spec import ServerSpec


@dataclass
class Placement:
    """What was found out about one server, and where it belongs."""

    name: str
    entry: Any = field(repr=False)
    spec: ServerSpec
    reason_to_stay: str = ""
    """Why it belongs in the assistant's own list, or nothing."""
    may_be_overridden: bool = False
    """Whether that reason is one of convenience."""
    state: str = "not started"
    fault: str = ""
    """Why it did not start."""
    lacks_login: bool = False
    listing: Listing | None = None
    saved_listing: SavedListing | None = None
    definitions: list[dict[str, Any]] | None = None
    """Its tools as a snapshot has them."""
    tools: list[ToolProfile] | None = None


@dataclass
class Plan:
    """A list, its servers, and the gateway that would stand for them."""

    listed: ServerList
    """As the file has it now."""
    earlier: SavedList | None
    saved: SavedList
    """What our config is to say of it, but for its servers."""
    rules: Rulebook
    servers: list[Placement] = field(default_factory=list)
    gateway: dict[str, Any] | None = None
    """The gateway's entry, if the list needs one."""

    @property
    def moving(self) -> list[Placement]:
        """The servers that belong behind the gateway, whether or not they are there yet."""
        return [server for server in self.servers if not server.reason_to_stay]

    @property
    def held(self) -> dict[str, Any]:
        """The entries that only our config has now."""
        return held_entries(self.listed, self.earlier)


def served_with(plan: Plan, plans: Sequence[Plan]) -> list[Placement]:
    """What a list's gateway serves. A project's entry hides the user's, and so stands for both."""
    served = []
    for one in plans:
        if one is plan or not one.listed.project:
            served += one.moving
    return served


def held_entries(listed: ServerList, saved: SavedList | None) -> dict[str, Any]:
    """The entries that were taken out of a list, and that the user has not written anew.

    A mere copy whose original is gone was deleted by the user. But if the list has a gateway that
    setup did not put there, then the user moves servers by hand, and has moved this one.
    """
    if saved is None:
        return {}
    by_hand = not saved.edited and listed.gateways()
    held = {}
    for name, entry in saved.servers.items():
        if name not in listed.entries and (by_hand or name not in saved.copies):
            held[name] = entry
    return held
