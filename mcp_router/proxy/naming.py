"""Telling a client's own tools from its servers' tools, by their names alone.

A client puts a server's name before each of that server's tools, in one style. Its own tools have
no such prefix. When in doubt, a tool is taken to be the client's own, and so is always shown.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.phrasebook import recognised
from mcp_router.core.profile import ToolProfile

# These styles cannot be mistaken for a plain name: mcp__server__tool, mcp--server--tool,
# server__tool and mcp_server_tool.
_MARKED = re.compile(r"mcp__(.+?)__.|mcp--(.+?)--.|(.+?)__.|mcp_([^_]+)_.")
# Goose gives its own tools prefixes too, in the style of its servers' tools.
_GOOSES_OWN = ("developer__", "platform__", "recipe__", "todo__")
_SMALLEST_FAMILY = 3  # a client may have a pair of its own, such as `web_search` and `web_fetch`


def servers_of(descriptions: Mapping[str, str]) -> dict[str, str]:
    """The server of each tool that plainly has one, given each tool's name and description.

    >>> names = ["bash", "read_file", "git_add", "git_log", "git_diff"]
    >>> servers_of(dict.fromkeys(names, ""))
    {'git_add': 'git', 'git_log': 'git', 'git_diff': 'git'}
    """
    names = [name for name in descriptions if not name.startswith(_GOOSES_OWN)]
    marked = {}
    for name in names:
        if found := _MARKED.match(name):
            marked[name] = next(filter(None, found.groups()))
    rest = [name for name in names if name not in marked]
    families = max(_families(rest, "_"), _families(rest, "-"), key=len)
    if any(name.startswith("mcp__") for name in marked) or len(marked) > len(families):
        return marked
    others = {name: descriptions[name] for name in rest if name not in families}
    return marked | families | _known_to_the_phrasebook(others)


def _families(names: Sequence[str], separator: str) -> dict[str, str]:
    """The names that share a prefix with several others, each with the longest such prefix."""
    prefixes = {name: _prefixes(name, separator) for name in names}
    counts = Counter(prefix for found in prefixes.values() for prefix in found)
    families = {}
    for name, found in prefixes.items():
        if shared := [prefix for prefix in found if counts[prefix] >= _SMALLEST_FAMILY]:
            families[name] = shared[-1]
    return families


def _prefixes(name: str, separator: str) -> list[str]:
    """The prefixes that may name a server, shortest first. They may have hyphens, but no verb."""
    head, underscore, _ = name.partition("_")
    words = head.split("-")
    verbs = [at for at, word in enumerate(words) if word.lower() in vocabulary().verbs]
    if separator == "_":
        return [head] if head and underscore and not verbs else []
    longest = min([*verbs, len(words) - 1])
    return ["-".join(words[:count]) for count in range(1, longest + 1)]


def _known_to_the_phrasebook(descriptions: Mapping[str, str]) -> dict[str, str]:
    """The tools of small servers, where a known tool's name stands behind a prefix."""
    tools = [ToolProfile(id=name, description=text) for name, text in descriptions.items()]
    servers = {}
    for tool, line in zip(tools, recognised(tools), strict=True):
        prefix = tool.name.removesuffix(line.tool) if line else tool.name
        if prefix != tool.name and prefix.endswith(("_", "-")):
            servers[tool.name] = prefix[:-1]
    return servers
