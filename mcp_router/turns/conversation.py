"""A conversation as a list of events, whichever framework or client it came from."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple, Self

from mcp_router.common.errors import InputError
from mcp_router.turns import search

_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})(?:\s[^<>]{0,500})?>")
# Clients name their own elements in several words, as in `system-reminder` and `ide_selection`.
_CLIENTS_OWN = re.compile(r"[-_]|[a-z][A-Z]|^(?:attachments?|context|reminder)$")
_USERS_OWN = re.compile(r"(?i)user[-_]?(?:query|request|message|input|prompt)$")


class Event(NamedTuple):
    """One thing that happened in a conversation."""

    kind: Literal["user", "assistant", "search", "found", "call", "other"]
    """`other` is anything else that a model reads, such as its instructions or a tool's result."""
    text: str
    """A message, a search's query, or the name of a tool that was found or called."""

    @classmethod
    def of_call(cls, name: str, arguments: object) -> Self:
        """The event for a call to any tool, the search tool included."""
        if name == search.NAME:
            with suppress(InputError):
                return cls("search", search.query_in(arguments))
        return cls("call", name)


def users_words(message: str) -> str:
    """A message without the elements that a client has wrapped around the user's words.

    >>> users_words("<system-reminder>Keep a todo list.</system-reminder> Is CI green?")
    'Is CI green?'
    """
    kept, start = [], 0
    unclosed = set()  # looking for the same closing tag again and again would take quadratic time
    for tag in _OPENING_TAG.finditer(message):
        name, closing = tag[1], f"</{tag[1]}>"
        if tag.start() < start or name in unclosed or not _CLIENTS_OWN.search(name):
            continue
        end = message.find(closing, tag.end())
        if end < 0:
            unclosed.add(name)
            continue
        kept.append(message[start : tag.start()])
        if _USERS_OWN.match(name):
            kept.append(message[tag.end() : end])
        start = end + len(closing)
    return " ".join([*kept, message[start:]]).strip()
