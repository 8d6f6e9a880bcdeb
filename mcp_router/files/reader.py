"""Parsing JSON, JSON Lines, TOML and YAML files: catalogs, configs, server lists and queries."""

import json
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.limits import MAX_FILE_BYTES, TOO_DEEP, check_depth
from mcp_router.files.jsonc import as_plain_json

STDIN = Path("-")
YAML_SUFFIXES = (".yaml", ".yml")
_TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
# Characters that often break JSON pasted from a web page, a chat or another language.
_STRAYS = {
    "`": "a Markdown fence",
    "\xa0": "a no-break space",
    "#": "a # comment; use //",
    **dict.fromkeys("'‘’“”", 'a quotation mark other than "'),
}
_LIKELY_STRAY = re.compile("^```|\xa0", re.MULTILINE)
_CONTENT_LINE = re.compile(r"^[^\S\n]*+(?!//)\S.*", re.MULTILINE)
_YAML_START = re.compile(r"\s*(---|- |[\w-]+:\s)")


def label(path: Path) -> str:
    """What a message calls the file."""
    return "standard input" if path == STDIN else str(path)


def read_document(path: Path) -> Any:
    """The value in a file: TOML or YAML if its suffix says so, and otherwise JSON with comments.

    Raises:
        InputError: The file cannot be read. The message has the file, the place and the cause.
    """
    with located(label(path)):
        return parse_document(_read_text(path), path.suffix)


def read_documents(path: Path) -> list[Any]:
    """The value in a file as `read_document` gives it, or each value if it is JSON Lines."""
    with located(label(path)):
        text = _read_text(path)
        try:
            return [parse_document(text, path.suffix)]
        except InputError:
            if not _starts_with_a_record(text):
                raise
        return [value for _, value in _records(text)]


def read_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line of a JSON Lines file, or each item of a file's list, as `(place, value)`.

    The place, such as `queries.jsonl: line 3`, is for use in messages.
    """
    with located(label(path)):
        text = _read_text(path)
        first = _CONTENT_LINE.search(text)
        is_list = first and first[0].lstrip().startswith(("[", "/*"))
        if is_list or path.suffix.lower() in YAML_SUFFIXES:
            values = parse_document(text, path.suffix)
            for number, value in enumerate(values if isinstance(values, list) else [values], 1):
                yield f"{label(path)}: item {number}", value
        else:
            for number, value in _records(text):
                yield f"{label(path)}: line {number}", value


def parse_document(text: str, suffix: str) -> Any:
    """Parse a file's text as TOML, YAML or JSON, according to the file's suffix.

    >>> parse_document("lazy = true", ".toml")
    {'lazy': True}
    """
    if suffix.lower() not in (".toml", *YAML_SUFFIXES):
        return parse_json(text)
    try:
        return _parse_toml(text) if suffix.lower() == ".toml" else _parse_yaml(text)
    except InputError as error:
        # The TOML and YAML parsers may fail several lines after a stray character, and do not
        # name the character.
        if not (stray := _LIKELY_STRAY.search(text)):
            raise
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(f"{error}; line {line} has {_STRAYS[stray[0][0]]}") from None


def parse_json(text: str, first_line: int = 1) -> Any:
    """JSON that may have comments and trailing commas. An error never quotes the text.

    >>> parse_json('[1, /* two */ 2,]')
    [1, 2]
    """
    try:
        try:  # most files are plain, and need no second pass
            value = json.loads(text, object_pairs_hook=_distinct_keys)
        except json.JSONDecodeError:
            value = _parse_jsonc(text, first_line)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError as error:  # a repeated key, or a number of thousands of digits
        raise InputError(str(error)) from None
    check_depth(value)
    return value


def _parse_jsonc(text: str, first_line: int) -> Any:
    plain = as_plain_json(text).removesuffix("\n")
    try:
        return json.loads(plain, object_pairs_hook=_distinct_keys)
    except json.JSONDecodeError as error:
        stray = _STRAYS.get(plain[error.pos : error.pos + 1])
        if plain.startswith("/*", error.pos):
            stray = "a comment that is never closed"
        if _YAML_START.match(text):
            stray = "YAML, which is read from a file named *.yaml"
        if stray:
            cause = f"found {stray}"
        else:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"line {first_line - 1 + error.lineno}: not valid JSON: {cause}") from None


def _records(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if _CONTENT_LINE.match(line):
            yield number, parse_json(line.rstrip().removesuffix(","), first_line=number)


def _starts_with_a_record(text: str) -> bool:
    try:
        return any(isinstance(value, dict) for _, value in islice(_records(text), 1))
    except InputError:
        return False


def _parse_yaml(text: str) -> Any:
    try:
        from mcp_router.files.yaml import parse_yaml
    except ImportError:
        raise InputError("is YAML, which needs the [mcp] extra; or convert it to JSON") from None
    return parse_yaml(text)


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
