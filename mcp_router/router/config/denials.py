"""Claude Code's deny rules, which name a tool `mcp__server__tool`, as exclusions."""

import re
from collections.abc import Collection, Iterable
from os.path import isfile
from pathlib import Path

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.reader import read_document


def deny_rules_in(file: Path) -> list[str]:
    """The rules of a settings file that can be about an MCP tool. There need be no such file."""
    if not isfile(file) or not file.stat().st_size:
        return []
    rules = value_at(read_document(file), ["permissions", "deny"]) or []
    if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
        raise InputError(f"{file}: permissions.deny should be a list of rules")
    return [rule for rule in rules if rule.startswith(("mcp__", "*"))]


def as_exclusions(rules: Iterable[str], servers: Collection[str]) -> list[str]:
    """The rules as patterns of `exclude_tools`.

    We cannot judge a call's arguments, so a rule such as `tool(to:*)` excludes the whole tool.

    >>> as_exclusions(["mcp__my_git__push", "mcp__mail", "mcp__*__drop"], ["my.git", "mail"])
    ['my.git/push', 'mail/*', '*__drop']
    """
    patterns = []
    for rule in (rule.partition("(")[0] for rule in rules):
        for server in servers:
            prefix = f"mcp__{plain(server)}"
            if rule == prefix or rule.startswith(f"{prefix}__"):
                patterns.append(f"{server}/{rule.removeprefix(prefix)[2:] or '*'}")
        if "*" in "__".join(rule.split("__")[:2]):  # it covers several servers
            patterns.append(rule.removeprefix("mcp__"))
    return list(dict.fromkeys(patterns))


def plain(name: str) -> str:
    """A server's or a tool's name as a rule spells it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
