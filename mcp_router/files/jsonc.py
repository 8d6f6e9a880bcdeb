"""Reading JSON that has comments and trailing commas (JSONC)."""

import re

TOKEN = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[][{}:,/]|[^][{}:,"/\s]+', re.S
)
"""A string, a comment, punctuation or a bare value. An unclosed string or comment matches too."""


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
    comma = None  # the index in `pieces` of the last token, if that is a comma after a value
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
