"""Saying what stands behind the gateway, to a model that has not searched yet."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from mcp_router.common.text import inert, shortened
from mcp_router.core.phrasebook import purpose
from mcp_router.core.profile import ToolProfile
from mcp_router.router import meta
from mcp_router.schema.signature import summary

_ByServer = Mapping[str, Sequence[ToolProfile]]
_purpose = lru_cache(256)(purpose)  # each search that finds nothing asks for every server's

_WIDTH = 2_000  # Claude Code cuts a server's instructions at 2,048 characters
_WIDEST_LINE, _NARROWEST_LINE = 160, 40
_OWN_INSTRUCTIONS_WIDTH = 8_000

_HOW_TO_SEARCH = (
    f"The tools of the servers below are reached through {meta.SEARCH}. Whenever a task touches "
    "one of them, search with the task in plain words, and then call what the search returns."
)
_HOW_TOOLS_ARE_NAMED = "These tools come from the servers below, and are named server__tool."


def what_it_is_for(server: str, tools: Sequence[ToolProfile], width: int) -> str:
    """A line on a server: the phrasebook's if it knows the server, or else from its tools."""
    names = tuple(tool.name for tool in tools)
    only_description = summary(tools[0].description) if len(tools) == 1 else ""
    line = _purpose(names, server) or only_description or ", ".join(names[:width])
    count = f" ({len(tools)} tool{'s' * (len(tools) > 1)})" if tools else ""
    return shortened(inert(line), width - len(count)) + count


def search_instructions(tools: _ByServer) -> str:
    """The instructions of a gateway that lists meta-tools, given each server's tools."""
    return _overview(_HOW_TO_SEARCH, tools)


def listing_instructions(tools: _ByServer, own: Mapping[str, str]) -> str:
    """The instructions of one that lists tools. No search will bring the servers' `own`."""
    sections = [
        f"From the server {inert(server)}:\n{own[server][:_OWN_INSTRUCTIONS_WIDTH]}"
        for server in tools
        if own.get(server)
    ]
    return "\n\n".join([_overview(_HOW_TOOLS_ARE_NAMED, tools), *sections])


def _overview(opening: str, tools: _ByServer) -> str:
    room = _WIDTH - len(opening) - 1
    names = {server: inert(server) for server in tools}
    width = (room - sum(len(f"- {name}: \n") for name in names.values())) // max(1, len(names))
    if width < _NARROWEST_LINE:
        return f"{opening}\n{shortened(', '.join(names.values()), room)}"
    lines = [
        f"- {name}: {what_it_is_for(server, tools[server], min(width, _WIDEST_LINE))}".rstrip(": ")
        for server, name in names.items()
    ]
    return "\n".join([opening, *lines])
