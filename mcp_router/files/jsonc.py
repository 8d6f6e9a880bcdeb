"""JSON with comments and trailing commas."""

import re

TOKEN = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[][{}:,/]|[^][{}:,"/\s]+', re.S
)
"""A string, a comment, a mark, or any other value. One that is never closed is a token too."""


def is_comment(token: str) -> bool:
    """Whether a token is a whole comment."""
    if token.startswith("/*"):
        return token[2:].endswith("*/")
    return token.startswith("//")


def as_plain_json(text: str) -> str:
    """The text with spaces for its comments and trailing commas, so that no line moves.

    >>> as_plain_json('[1, /* two */ 2,]')
    '[1,           2 ]'
    """
    pieces: list[str] = []
    end = 0
    last = ""
    comma = None  # the piece of a comma that follows a value, until something follows it
    for found in TOKEN.finditer(text):
        token = found[0]
        pieces.append(text[end : found.start()])
        end = found.end()
        if is_comment(token):
            pieces.append(re.sub(".", " ", token))
            continue
        if comma is not None and token in "]}":
            pieces[comma] = " "
        comma = len(pieces) if token == "," and last not in "[{:," else None
        pieces.append(token)
        last = token
    return "".join(pieces) + text[end:]
