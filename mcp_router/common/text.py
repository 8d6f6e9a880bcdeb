"""Escaping, shortening and laying out untrusted text for terminals, Markdown and JSON."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence

# Control characters, line separators, bidirectional marks and lone surrogates.
_ACTIVE = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_ACTIVE_IN_LINE = re.compile(f"[\x00-\x1f{_ACTIVE}]")
_ACTIVE_IN_JSON = re.compile(f"[{_ACTIVE}]")
_KEPT_AT_EACH_END = 2_000


def inert(text: str) -> str:
    """The text on one line, with every character that a terminal would act on escaped."""
    return _ACTIVE_IN_LINE.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, width: int) -> str:
    """The start of the text, on one line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def ends_of(message: str) -> str:
    """The message, or only its start and end if it is long: the middle is usually pasted text."""
    if len(message) <= 2 * _KEPT_AT_EACH_END:
        return message
    return f"{message[:_KEPT_AT_EACH_END]}\n{message[-_KEPT_AT_EACH_END:]}"


def counted(count: int, noun: str) -> str:
    """A number and its noun, such as "1 tool" or "2 tools"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def digest(text: str) -> str:
    """The text's SHA-256, in hex. Stored files are named after digests, so never change this."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def as_table(rows: Iterable[Sequence[str]], align: str) -> list[str]:
    """The rows as escaped lines in aligned columns. `align` has a `<` or `>` for each column."""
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
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}text\n{text}\n{fence}"


def to_json(value: object, indent: int | None = None) -> str:
    """JSON that is cheap for a model to read and safe for a terminal to show."""
    separators = (",", ": " if indent else ":")
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)
    return _ACTIVE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
