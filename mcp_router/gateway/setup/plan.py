"""One list as setup would leave it: which servers are behind the gateway, and which are not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp_router.core.profile import ToolProfile
from mcp_router.router.client.listing import Listing
from mcp_router.servers.lists import ServerList
from mcp_router.servers.saved_lists import SavedList
from mcp_router.servers.spec import ServerSpec


@dataclass
class Placement:
    """What was found out about one server, and where it belongs."""

    name: str
    entry: Any = field(repr=False)
    spec: ServerSpec
    why_not_started: str = ""
    """Why setup did not try to start it, such as that it is turned off."""
    state: str = "not started"
    fault: str = ""
    """Why it failed to start."""
    lacks_login: bool = False
    listing: Listing | None = None
    definitions: list[dict[str, Any]] | None = None
    """Its tools as a snapshot has them."""
    tools: list[ToolProfile] | None = None

    is_behind_gateway: bool = False
    """Whether it will be, once the plan is carried out."""
    is_moving: bool = False
    """Whether it goes there because this run's `--move` names it."""
    obstacle: str = ""
    """Why it stays in the assistant, although `--move` names it."""
    losses: list[str] = field(default_factory=list)
    """What it gives up by moving."""


@dataclass
class Plan:
    """A list, its servers, and the gateway that would stand for some of them."""

    listed: ServerList
    """The list as its file has it now."""
    earlier: SavedList | None
    """What our config says of the list now."""
    saved: SavedList
    """What our config is to say of the list, but for its servers."""
    servers: list[Placement] = field(default_factory=list)
    gateway: dict[str, Any] | None = None
    """The gateway's entry, if the list needs one."""

    @property
    def behind_gateway(self) -> list[Placement]:
        """The servers that will be behind the gateway, whether or not they are there yet."""
        return [server for server in self.servers if server.is_behind_gateway]

    @property
    def moving(self) -> list[Placement]:
        """The servers that this run moves behind the gateway."""
        return [server for server in self.servers if server.is_moving]

    @property
    def returning(self) -> list[Placement]:
        """The servers that this run puts back in the assistant's file."""
        absent = [server for server in self.servers if server.name not in self.listed.entries]
        return [server for server in absent if not server.is_behind_gateway]

    @property
    def stranded(self) -> dict[str, Any]:
        """The entries that only our config has, in a list that has lost the gateway's entry.

        Perhaps the assistant overwrote the move, and the user then removed these servers. So they
        come back only with `--undo`, and a new gateway does not serve them.
        """
        return {} if self.listed.gateways() else entries_taken_out(self.listed, self.earlier)


def served_with(plan: Plan, plans: Sequence[Plan]) -> list[Placement]:
    """What a list's gateway serves. A project's entry hides the user's, and so stands for both."""
    served = []
    for one in plans:
        if one is plan or not one.listed.project:
            served += one.behind_gateway
    return served


def entries_taken_out(listed: ServerList, saved: SavedList | None) -> dict[str, Any]:
    """The entries that were moved out of a list, and that the user has not written anew."""
    if saved is None:
        return {}
    # While the list has no gateway, no move by hand has happened. A copy whose original is gone
    # was then deleted by the user.
    deleted = () if listed.gateways() else saved.copies
    names = [name for name in saved.servers if name not in listed.entries and name not in deleted]
    return {name: saved.servers[name] for name in names}
