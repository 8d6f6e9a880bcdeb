"""Keeping text from users and servers inert, wherever it is written."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence

# Controls, line separators, the marks that reorder text, and lone surrogates.
_ACTIVE = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_ACTIVE_IN_LINE = re.compile(f"[\x00-\x1f{_ACTIVE}]")
_ACTIVE_IN_JSON = re.compile(f"[{_ACTIVE}]")
_END = 2_000


def inert(text: str) -> str:
    """The text on one line, with anything that a terminal would act on spelled out."""
    return _ACTIVE_IN_LINE.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, width: int) -> str:
    """The start of the text, on one line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def ends_of(message: str) -> str:
    """A long message's start and end. Between them is what the user pasted."""
    if len(message) <= 2 * _END:
        return message
    return f"{message[:_END]}\n{message[-_END:]}"


def counted(count: int, noun: str) -> str:
    """A number and its noun, such as "1 tool" or "2 tools"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def digest(text: str) -> str:
    """The text's SHA-256, in hex. Stored files are named by parts of it, so it must not change."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def as_table(rows: Iterable[Sequence[str]], align: str) -> list[str]:
    """Inert lines in which the cells line up. `align` has a `<` or a `>` for each column."""
    cells = [list(map(inert, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = (
            f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
        )
        lines.append("  ".join(padded).rstrip())
    return lines


def fenced(text: str) -> str:
    """The text as a Markdown code block that nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def to_json(value: object, indent: int | None = None) -> str:
    """JSON that is cheap for a model to read and safe for a terminal to show."""
    separators = (",", ": " if indent else ":")
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)
    return _ACTIVE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
