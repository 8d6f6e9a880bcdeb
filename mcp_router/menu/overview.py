"""Describing the servers to a model that has not searched yet, as in a gateway's instructions."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from mcp_router.common.names import SEARCH
from mcp_router.common.text import counted, inert, shortened
from mcp_router.core.phrasebook import purpose
from mcp_router.core.profile import ToolProfile
from mcp_router.schema.signature import summary

# Every search that finds nothing asks for the purpose of every server.
_phrasebook_purpose = lru_cache(256)(purpose)

_WIDTH = 2_000  # Claude Code cuts a server's instructions at 2,048 characters
_WIDEST_LINE = 160
_NARROWEST_LINE = 40
_NAMES_WIDTH = 400
_OWN_INSTRUCTIONS_WIDTH = 8_000


class About(NamedTuple):
    """What is known of one server."""

    tools: Sequence[ToolProfile] = ()
    description: str = ""
    """The description in the user's config."""
    taught: str = ""
    """The purpose that `mcp-router teach` recorded."""
    instructions: str = ""
    """The instructions that the server itself sends."""


def what_it_is_for(server: str, about: About, width: int) -> str:
    """One line on what a server is for, with its number of tools.

    The line is the first of these that exists: the user's description, the phrasebook's, the taught
    purpose, or a summary of the server's instructions and tools.
    """
    names = tuple(tool.name for tool in about.tools)
    line = about.description or _phrasebook_purpose(names, server) or about.taught
    if not line:
        prose = re.sub(r"(?m)^\s*#.*", "", about.instructions[:_OWN_INSTRUCTIONS_WIDTH])
        tools = summary(about.tools[0].description) if len(names) == 1 else ""
        line = f"{summary(prose, _WIDEST_LINE)} {tools or ', '.join(names[:width])}"
    line = " ".join(line.split())
    count = f" ({counted(len(names), 'tool')})" if names else ""
    return shortened(inert(line), width - len(count)) + count


def search_instructions(servers: Mapping[str, About]) -> str:
    """The instructions of a gateway that lists meta-tools. Codex shows only their first line."""
    opening = (
        f"The tools of {_names(servers)} are reached through {SEARCH}. Whenever a task touches one "
        "of these servers, search with the task in plain words, and then call what it returns."
    )
    return overview(opening, servers)


def listing_instructions(servers: Mapping[str, About]) -> str:
    """The instructions of a gateway that lists the tools themselves.

    They include each server's own instructions, since no search reply will deliver those.
    """
    opening = f"These tools come from {_names(servers)}, and are named server__tool."
    sections = [overview(opening, servers)]
    for server, about in servers.items():
        if own := about.instructions[:_OWN_INSTRUCTIONS_WIDTH]:
            sections.append(f"From the server {inert(server)}:\n{own}")
    return "\n\n".join(sections)


def _names(servers: Mapping[str, About]) -> str:
    return shortened(inert(", ".join(servers)), _NAMES_WIDTH) or "no server"


def overview(opening: str, servers: Mapping[str, About]) -> str:
    """The opening, and a line on each server, in at most 2,000 characters."""
    room = _WIDTH - len(opening) - 1
    names = {server: inert(server) for server in servers}
    labels_width = sum(len(f"- {name}: \n") for name in names.values())
    width = (room - labels_width) // max(1, len(names))
    if width < _NARROWEST_LINE:
        return f"{opening}\n{shortened(', '.join(names.values()), room)}"
    lines = [opening]
    for server, name in names.items():
        line = what_it_is_for(server, servers[server], min(width, _WIDEST_LINE))
        lines.append(f"- {name}: {line}".rstrip(": "))
    return "\n".join(lines)
