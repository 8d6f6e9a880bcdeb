"""The usage log: the searches that led to a successful call, as labelled queries.

Each line is `{"query": "...", "relevant": ["server/tool", ...]}`, oldest first.
"""

import json
from collections import defaultdict
from os import PathLike
from pathlib import Path

from pydantic import ConfigDict, Field

from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_FILE_BYTES, MAX_QUERY_CHARACTERS
from mcp_router.common.text import to_json
from mcp_router.common.validation import Names, Written
from mcp_router.files.reader import parse_json
from mcp_router.files.storage import write_whole

MAX_LOG_BYTES = 2**20


class Use(Written):
    """A query, and the ids of the tools that were called for it."""

    model_config = ConfigDict(extra="ignore")

    query: str = Field(max_length=MAX_QUERY_CHARACTERS)
    relevant: Names

    def line(self) -> str:
        """The use as it stands in the log."""
        return to_json(dict(self))


def read_usage(path: str | PathLike[str]) -> dict[str, tuple[str, ...]]:
    """Read a usage log as example queries for each tool.

    If a query is on several lines, only the last line counts, so a later call corrects a wrong one.

    Args:
        path: The log, which need not exist yet. A line that cannot be read is skipped.

    Returns:
        For each tool's id, the tool's queries, latest first.

    Raises:
        InputError: The file cannot be read, or is not a usage log.
    """
    uses = filter(None, map(_use_in, reversed(_lines(Path(path)))))
    seen: set[str] = set()
    queries: dict[str, list[str]] = defaultdict(list)
    for use in uses:
        words = " ".join(use.query.casefold().split())
        if words not in seen:
            seen.add(words)
            for tool_id in use.relevant:
                queries[tool_id].append(use.query)
    return {tool_id: tuple(latest) for tool_id, latest in queries.items()}


def add_use(file: Path, use: Use, replacing: Use | None = None) -> None:
    """Add a line, and drop the oldest that no longer fit. The caller holds the log's lock.

    Args:
        file: The log. It is replaced whole, so a reader never sees half a line.
        use: The new line.
        replacing: A line to remove: the earlier line of a search that has led to a further tool.

    Raises:
        InputError: The file cannot be written, or is not a usage log.
    """
    lines = [line for line in _lines(file) if not _is_torn(line)]
    if replacing and replacing.line() in lines:
        lines.remove(replacing.line())
    data = "".join(f"{line}\n" for line in [*lines, use.line()]).encode()
    if len(data) > MAX_LOG_BYTES:
        data = data[-MAX_LOG_BYTES:].partition(b"\n")[2]
    write_whole(file, data, mode=0o600)


def _lines(file: Path) -> list[str]:
    try:
        if not file.exists():
            return []
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            raise _not_a_log(file)
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    text = data.decode(json.detect_encoding(data), errors="replace")
    lines = [line.strip() for line in text.replace("\r", "\n").split("\n") if line.strip()]
    # Adding to some other file, such as the config, would ruin it.
    whole = [line for line in lines if not _is_torn(line) and not line.startswith("//")]
    if whole and (lines[0] == "[" or not any(map(_use_in, whole))):
        raise _not_a_log(file)
    return lines


def _use_in(line: str) -> Use | None:
    try:
        return Use.model_validate(parse_json(line.removesuffix(",")))
    except ValueError:
        return None


def _is_torn(line: str) -> bool:
    """Whether the line is a half-written log line, which would make `eval` refuse the file."""
    start = '{"query":'
    return line[: len(start)] == start[: len(line)] and not line.endswith(("}", "},"))


def _not_a_log(file: Path) -> InputError:
    return InputError(f"{file}: is not a usage log, which has a query and its tools on each line")
