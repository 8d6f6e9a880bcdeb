"""The name under which a server's tool is exposed, and the patterns that pick it out."""

import hashlib
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

# Model APIs take 63 characters, and clients put a prefix of their own in front.
_LONGEST = 50
_LONGEST_SERVER_PART = 14
_PLAIN_SERVER = re.compile(r"[A-Za-z](?:_?[A-Za-z0-9-])*")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")


def exposed_name(server: str, tool: str) -> str:
    """`server__tool`, or where that is illegal, too long or ambiguous, a form with a hash.

    It depends on no other tool, so a name never changes as servers come and go.
    """
    name = f"{server}__{tool}"
    if _PLAIN_SERVER.fullmatch(server) and not _ILLEGAL.search(tool) and len(name) <= _LONGEST:
        return name
    digest = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:8]
    readable = _ILLEGAL.sub("_", f"{server[:_LONGEST_SERVER_PART]}__{tool[:_LONGEST]}")
    readable = readable if readable[0].isalpha() else f"_{readable}"
    return f"{readable[: _LONGEST - len(digest) - 1]}_{digest}"


def spellings(server: str, tool: str) -> tuple[str, ...]:
    """Every name that a person or a model may use for a server's tool."""
    return exposed_name(server, tool), f"{server}/{tool}", f"{server}__{tool}", tool


def matches(server: str, tool: str, patterns: Iterable[str]) -> bool:
    """Whether any name or glob pattern fits any spelling of the tool, whatever the case."""
    return any(
        spelling.lower() == pattern.lower() or fnmatchcase(spelling.lower(), pattern.lower())
        for pattern in patterns
        for spelling in spellings(server, tool)
    )
