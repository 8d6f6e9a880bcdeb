"""Where our own files live, and writing one whole or not at all."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from mcp_router.common.errors import InputError


def config_folder() -> Path:
    """The user's own folder for our config, snapshots and tokens. It may not exist yet."""
    variable = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    # Not Path.home(), which raises for a container's user who has none. Every command asks this.
    return Path(os.environ.get(variable) or os.path.expanduser("~/.config"), "mcp-router")


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, or raise an `InputError` that says why not."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}") from None


def write_whole(file: Path, data: bytes, mode: int = 0o666) -> None:
    """Write so that a reader sees the old file or the new, never a part. 0o600 keeps it private."""
    make_folder(file.parent)
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None
