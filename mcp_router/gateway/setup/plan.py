"""The plan for one server list: which servers will be behind the gateway, and which will not."""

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
    """Why setup did not try to start the server, for example because it is turned off."""
    state: str = "not started"
    fault: str = ""
    """Why the server failed to start, or why its tools cannot be read."""
    lacks_login: bool = False
    listing: Listing | None = None
    definitions: list[dict[str, Any]] | None = None
    """The server's tool definitions, as the JSON that goes in a snapshot."""
    tools: list[ToolProfile] | None = None

    is_behind_gateway: bool = False
    """Whether the server will be behind the gateway once the plan is carried out."""
    is_moving: bool = False
    """Whether this run's `--move` puts the server behind the gateway."""
    obstacle: str = ""
    """Why the server stays in the assistant's file although `--move` names it."""
    losses: list[str] = field(default_factory=list)
    """The features that the server loses behind the gateway, each described for the user."""


@dataclass
class Plan:
    """What setup will do with one server list and with each of its servers."""

    listed: ServerList
    """The list as its file has it now."""
    earlier: SavedList | None
    """Our config's record of the list before this run, if it has one."""
    saved: SavedList
    """The record to save in our config. `switch` adds the servers' entries to it."""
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
        """The entries that only our config has, if the list has lost the gateway's entry.

        The assistant may have overwritten the move, and the user may then have removed these
        servers on purpose. So only `--undo` restores them, and a new gateway does not serve them.
        """
        return {} if self.listed.gateways() else entries_taken_out(self.listed, self.earlier)


def served_with(plan: Plan, plans: Sequence[Plan]) -> list[Placement]:
    """The servers that a plan's gateway serves, given all the plans for the same file.

    A project's gateway entry overrides the user's entry of the same name, so a project's gateway
    serves the user's moved servers too.
    """
    served = []
    for one in plans:
        if one is plan or not one.listed.project:
            served += one.behind_gateway
    return served


def entries_taken_out(listed: ServerList, saved: SavedList | None) -> dict[str, Any]:
    """The entries that were moved out of a list, except any that the user has added back."""
    if saved is None:
        return {}
    # `--by-hand` copies entries into our config, and the user then swaps the originals for the
    # gateway's entry. If the list has no gateway, a missing original was deleted and not moved.
    deleted = () if listed.gateways() else saved.copies
    names = [name for name in saved.servers if name not in listed.entries and name not in deleted]
    return {name: saved.servers[name] for name in names}
