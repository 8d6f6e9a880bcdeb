"""The one reader of every file: catalogs, configs, server lists and labelled queries."""

import json
import sys
import tomllib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonc

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.limits import MAX_FILE_BYTES, TOO_DEEP, check_depth

STDIN = Path("-")
_TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
# What comes along when JSON is pasted from a web page, a chat or another language.
_STRAYS = {
    "`": "a Markdown fence",
    "\xa0": "a no-break space",
    "#": "a # comment; use //",
    **dict.fromkeys("'‘’“”", 'a quotation mark other than "'),
}


def label(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def read_document(path: Path) -> Any:
    """The value in a JSON, JSONC or TOML file."""
    with located(label(path)):
        text = _read_text(path)
        return _parse_toml(text) if path.suffix.lower() == ".toml" else parse_json(text)


def read_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value of a JSON Lines file or a JSON list, after its place for use in messages."""
    with located(label(path)):
        text = _read_text(path)
        if text.lstrip().startswith("["):
            for number, value in enumerate(parse_json(text), 1):
                yield f"{label(path)}: item {number}", value
            return
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and not line.lstrip().startswith("//"):
                value = parse_json(line.rstrip().removesuffix(","), first_line=number)
                yield f"{label(path)}: line {number}", value


def parse_json(text: str, first_line: int = 1) -> Any:
    """JSON that may have comments and trailing commas. An error never quotes the text."""
    try:
        try:  # the comment pass takes ten times as long, and catalogs can be large
            value = json.loads(text, object_pairs_hook=_distinct_keys)
        except json.JSONDecodeError:
            value = _loads_jsonc(text)
    except json.JSONDecodeError as error:
        line = first_line - 1 + _line_in_source(text, error)
        stray = _STRAYS.get(error.doc[error.pos : error.pos + 1])
        cause = f"found {stray}" if stray else error.msg.removesuffix(" at")
        raise InputError(f"line {line}: not valid JSON: {cause}") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError as error:  # a repeated key, or a number of thousands of digits
        raise InputError(str(error)) from None
    check_depth(value)
    return value


def _loads_jsonc(text: str) -> Any:
    # jsonc is quadratic in strings and comments that never close. This last comment closes both.
    return jsonc.loads(text.removesuffix("\n") + '\n//"*/ /', object_pairs_hook=_distinct_keys)


def _parse_toml(text: str) -> Any:
    try:
        value = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    check_depth(value)
    return value


def _read_text(path: Path) -> str:
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        elif path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(_TOO_LARGE)
        else:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
        if len(data) > MAX_FILE_BYTES:
            raise InputError(_TOO_LARGE)
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8 or UTF-16 text; save the file as UTF-8") from None
    if not text.strip():
        raise InputError("is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {quoted(key)} appears twice in one object")
    return members


def _line_in_source(text: str, error: json.JSONDecodeError) -> int:
    """jsonc counts lines after cutting comments, so find the first line that yields the fault."""
    lines = text.removesuffix("\n").split("\n")
    faulty = error.doc[: error.pos + 1]

    def reaches_fault(count: int) -> bool:
        try:
            _loads_jsonc("\n".join(lines[:count]))
        except json.JSONDecodeError as partial:
            return partial.doc.startswith(faulty)
        return False

    last = min(len(lines), error.lineno + len(lines) - error.doc.count("\n") + 1)
    return bisect_left(range(last), True, lo=min(error.lineno, last), key=reaches_fault)
