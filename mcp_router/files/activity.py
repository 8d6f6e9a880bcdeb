"""The activity log: a line for each search and call, and for each server that fails.

Several gateways may share it. Each line is one append, which the system keeps whole. When the file
is full it becomes `NAME.1`, so the two together hold the latest one to two MiB. A reader skips any
line that it cannot read, and keeps kinds and keys that it does not know, so that the logs of
earlier and later versions open whole.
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
    """One line. It has no place for a search's words, a call's arguments or a result."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="allow")

    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: str
    """`search`, `call` or `outage`."""
    outcome: str
    """A search's is `found` or `nothing`. A call's is `answered`, `failed`, `unauthorized` or
    `refused`. An outage's is its cause."""
    ms: int = 0
    tools: tuple[str, ...] = ()
    """The ids of those that were shown, best first, or of the one that was called."""
    server: str = ""
    searched: bool = False
    """Whether the model had the tool that it called from a search."""


def append(file: Path, activity: Activity) -> None:
    """Add a line. Raises `InputError` if the file cannot be written, or is some other file."""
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
            # If another gateway has just set this file aside, the name is now a new file's.
            is_full = size >= MAX_BYTES and os.path.samestat(os.fstat(log.fileno()), file.stat())
        if is_full:
            file.replace(_older(file))
    except FileNotFoundError:  # another gateway set it aside first
        pass
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None


def read_activity(file: Path) -> Iterator[Activity]:
    """Every line that is kept, oldest first. There need be no file."""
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
