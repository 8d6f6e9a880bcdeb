"""Reading the last exchange of a conversation, which is all the history that a selection uses."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_MOST_MESSAGES = 50  # tool calls and their results may lie between two turns
_LONGEST_MESSAGE = 1_000
_SPEAKERS = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}


class Exchange(NamedTuple):
    """The user's last message before the query, and the assistant's."""

    request: str = ""
    reply: str = ""


def last_exchange(history: Any, query: str) -> Exchange:
    """The last request and reply in a list of texts or chat messages.

    Plain texts have no role, so they are taken to alternate, with the assistant's reply last.
    """
    if isinstance(history, str):
        history = [history]
    if not isinstance(history, Sequence) or isinstance(history, bytes):
        raise ValueError("should be a list of texts or chat messages")
    said: dict[str, str] = {}
    for _, message in zip(range(_MOST_MESSAGES), reversed(history), strict=False):
        speaker = "user" if said else "assistant"
        if not isinstance(message, str):
            role = _member(message, "role") or _member(message, "type")
            if not isinstance(role, str):
                raise ValueError("should be a list of texts, or of messages with role and content")
            speaker = _SPEAKERS.get(role, "")
            message = text_in(_member(message, "content") or _member(message, "parts"))
        is_the_query = not said and message == query  # a history may end with the query itself
        if not speaker or not message or is_the_query:
            continue
        # A request opens with what is wanted, and a reply closes with what is offered.
        clipped = message[:_LONGEST_MESSAGE] if speaker == "user" else message[-_LONGEST_MESSAGE:]
        said.setdefault(speaker, clipped)
        if speaker == "user":
            break
    return Exchange(said.get("user", ""), said.get("assistant", ""))


def _member(message: object, name: str) -> Any:
    return message.get(name) if isinstance(message, Mapping) else getattr(message, name, None)


def text_in(content: object) -> str:
    """The text of a message's content, which is a text or a list of parts."""
    parts = content[:_MOST_MESSAGES] if isinstance(content, list | tuple) else [content]
    texts = [part if isinstance(part, str) else _member(part, "text") for part in parts]
    return "\n".join(text for text in texts if isinstance(text, str))
