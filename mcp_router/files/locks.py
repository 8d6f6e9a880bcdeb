"""A lock between processes that write the same files."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mcp_router.common.errors import InputError

# These locks are compatible with npm's proper-lockfile, which takes over a lock after 10 s.
_STALE_SECONDS = 10.0
_RETRY_SECONDS = 0.005


@contextmanager
def folder_lock(lock: Path, patience: float = 30.0) -> Iterator[None]:
    """Hold a lock that is a folder: making the folder takes it, and removing the folder frees it.

    The holder keeps updating the folder's modification time. If the holder is killed, the lock
    goes stale and another process can take it over.

    Raises:
        InputError: Another process held the lock for `patience` seconds, or it cannot be made.
    """
    deadline = time.monotonic() + patience
    while not _take(lock):
        if time.monotonic() > deadline:
            raise InputError(f"{lock}: another program is holding this lock; try again")
        time.sleep(_RETRY_SECONDS)
    done = threading.Event()
    threading.Thread(target=_keep_fresh, args=(lock, done), daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with suppress(OSError):
            lock.rmdir()


def _take(lock: Path) -> bool:
    try:
        lock.mkdir()
    except FileExistsError:
        with suppress(OSError):  # its holder may free it at any moment
            if time.time() - lock.stat().st_mtime > _STALE_SECONDS:
                lock.rmdir()
        return False
    except OSError as error:
        raise InputError(f"{lock}: cannot be locked: {error.strerror}") from None
    return True


def _keep_fresh(lock: Path, done: threading.Event) -> None:
    while not done.wait(_STALE_SECONDS / 5):
        with suppress(OSError):
            os.utime(lock)
