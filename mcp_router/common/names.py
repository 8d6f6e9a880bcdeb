"""The ways to spell a tool's name, and matching them against names and glob patterns."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from mcp_router.common.text import digest

# The gateway's own tools.
SEARCH = "mcp_search_tools"
SEARCH_REGEX = "mcp_search_tool_regex"
GET_SCHEMA = "mcp_get_tool_schema"
EXECUTE = "mcp_execute_tool"
EXECUTE_READ_ONLY = "mcp_execute_read_only_tool"

# Model APIs accept tool names of 63 characters, and clients add a prefix of their own.
_LONGEST = 50
_LONGEST_SERVER_PART = 14
_PLAIN_SERVER = re.compile(r"[A-Za-z](?:_?[A-Za-z0-9-])*")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_SHORTEST_MISSPELT = 4  # a shorter name is one letter away from too many others


def exposed_name(server: str, tool: str) -> str:
    """The name under which a model sees a server's tool, normally `server__tool`.

    If that name would be illegal, too long or ambiguous, it is sanitized and ends in a hash. The
    name depends on no other tool, so it never changes as servers come and go.
    """
    name = f"{server}__{tool}"
    if _PLAIN_SERVER.fullmatch(server) and not _ILLEGAL.search(tool) and len(name) <= _LONGEST:
        return name
    suffix = digest(ascii((server, tool)))[:8]
    readable = _ILLEGAL.sub("_", f"{server[:_LONGEST_SERVER_PART]}__{tool[:_LONGEST]}")
    if not readable[0].isalpha():
        readable = f"_{readable}"
    return f"{readable[: _LONGEST - len(suffix) - 1]}_{suffix}"


def spellings(server: str, tool: str) -> tuple[str, ...]:
    """Every name that a person or a model may use for a tool."""
    if not server:
        return (tool,)
    return exposed_name(server, tool), f"{server}/{tool}", f"{server}__{tool}", tool


def spellings_for(pattern: str, server: str, tool: str) -> tuple[str, ...]:
    """The spellings of a tool to compare with this pattern.

    A pattern without `__` or `/` is compared only with the bare tool name, so that `git_*` does not
    match `git__diff`.
    """
    return spellings(server, tool) if "__" in pattern or "/" in pattern else (tool,)


def is_glob(pattern: str) -> bool:
    """Whether a pattern can stand for more than one name."""
    return "*" in pattern or "?" in pattern or "[" in pattern


def matches(names: Collection[str], patterns: Iterable[str], *, exact_case: bool = False) -> bool:
    """Whether any name or glob pattern fits any of a tool's names.

    >>> matches(spellings("git", "push"), ["GIT__p*"])
    True
    """
    for pattern in patterns:
        for name in names:
            if not exact_case:
                name, pattern = name.lower(), pattern.lower()
            if name == pattern or fnmatchcase(name, pattern):
                return True
    return False


def is_near_miss(pattern: str, server: str, tool: str) -> bool:
    """Whether a name or a pattern that matches no tool was most likely meant for this one.

    >>> is_near_miss("delte_*", "github", "delete_repo")
    True
    """
    wanted = _WORD.findall(pattern.removesuffix("*"))
    if is_glob(pattern.removesuffix("*")) or len(_letters(wanted)) < _SHORTEST_MISSPELT:
        return False
    for name in (tool, f"{server}/{tool}"):
        words = _WORD.findall(name)
        if pattern.endswith("*"):
            words = words[: len(wanted)]
            # A word with one more letter is another word: `delete_*` does not mean `deleted_items`.
            if _letters(words)[:-1] == _letters(wanted):
                continue
        if one_slip_apart(_letters(wanted), _letters(words)):
            return True
    return False


def _letters(words: Iterable[str]) -> str:
    return "".join(words).lower()


def one_slip_apart(word: str, other: str) -> bool:
    """Whether two words are equal but for at most one added, dropped, changed or swapped letter."""
    if abs(len(word) - len(other)) > 1:
        return False
    while word and other and word[0] == other[0]:
        word, other = word[1:], other[1:]
    swapped = word[1:2] + word[:1] + word[2:]
    return other in (word[1:], swapped) or other[1:] in (word, word[1:])
