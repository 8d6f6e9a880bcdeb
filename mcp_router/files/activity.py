"""The activity log: a line for each search and call, and for each server that fails.

Several gateways may share one log. Each line is written in a single append, which the operating
system does not interleave with others. A full log is renamed to `NAME.1`, so the two files together
hold the latest one to two MiB. The reader skips lines that it cannot parse, and keeps unknown kinds
and keys, so that it can read the logs of earlier and later versions.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from mcp_router.common.errors import InputError
from mcp_router.common.text import to_json
from mcp_router.files.storage import PRIVATE, make_folder

MAX_BYTES = 2**20
UNAUTHORIZED = "unauthorized"
_START = b'{"at":'


class Activity(BaseModel):
    """One line of the log. It never holds a search's query, a call's arguments or a result."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="allow")

    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: str
    """`search`, `call` or `outage`."""
    outcome: str
    """For a search, `found` or `nothing`. For a call, `answered`, `failed`, `unauthorized` or
    `refused`. For an outage, the cause."""
    ms: int = 0
    tools: tuple[str, ...] = ()
    """The ids of the first tools that a search showed, or the id of the tool that was called."""
    server: str = ""
    searched: bool = False
    """Whether an earlier search had shown the tool that was called."""


def append(file: Path, activity: Activity) -> None:
    """Add a line. Raises `InputError` if the file cannot be written or is not an activity log."""
    fields = activity.model_dump(mode="json", exclude={"at"}, exclude_defaults=True)
    line = to_json({"at": activity.at.isoformat(timespec="milliseconds")} | fields) + "\n"
    make_folder(file.parent)
    try:
        with open(file, "a+b", buffering=0, opener=_private) as log:
            size = log.tell()
            log.seek(0)
            if not _START.startswith(log.read(len(_START))):
                raise InputError(f"{file}: is not an activity log")
            log.write(line.encode())
            # Another gateway may have just renamed this log. Do not rename its successor too.
            is_full = size >= MAX_BYTES and os.path.samestat(os.fstat(log.fileno()), file.stat())
        if is_full:
            file.replace(_older(file))
    except FileNotFoundError:  # another gateway renamed the full log first
        pass
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None


def read_activity(file: Path) -> Iterator[Activity]:
    """Every readable line of the log and of `NAME.1`, oldest first. The files need not exist."""
    for part in (_older(file), file):
        try:
            lines = part.read_bytes().splitlines()
        except FileNotFoundError:
            continue
        except OSError as error:
            raise InputError(f"{part}: cannot be read: {error.strerror}") from None
        for line in lines:
            with suppress(ValueError):
                yield Activity.model_validate_json(line)


def _older(file: Path) -> Path:
    return file.with_name(f"{file.name}.1")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE)
