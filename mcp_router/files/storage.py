"""Where our own files are kept, and how they are written atomically."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from mcp_router.common.errors import InputError

PRIVATE = 0o600


def config_folder() -> Path:
    """The user's own folder for our config, snapshots and tokens. It may not exist yet."""
    variable = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    # Path.home() raises for a container's user who has no home, and would break every command.
    return Path(os.environ.get(variable) or os.path.expanduser("~/.config"), "mcp-router")


def stamp_of(file: str | Path) -> tuple[int, ...] | None:
    """A value that changes whenever the file does, and is None if there is no file."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def has_content(file: str | Path) -> bool:
    """Whether the file exists and is not blank. Some assistants leave empty files behind."""
    try:
        return not os.path.isdir(file) and bool(Path(file).read_bytes().strip())
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # let the caller read the file, and so report the error
        return True


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, or raise an `InputError` that says why not."""
    try:
        missing = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        for each in reversed(missing):
            give_owner(each, like=each.parent)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}") from None


def write_whole(file: Path, data: bytes, mode: int = 0o666) -> None:
    """Write so that a reader sees the old file or the new, never a part."""
    make_folder(file.parent)
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        give_owner(draft, like=file if file.exists() else file.parent)
        draft.replace(file)
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Delete the temporary files that a killed `write_whole` left for files matching `name`.

    The caller must know that no other process is writing those files.
    """
    for draft in folder.glob(f".{name}.{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError):
            draft.unlink()


def give_owner(new: Path, like: Path) -> None:
    """When running as root, give `new` the owner of `like`.

    A file that root writes in a user's home must belong to that user, so that the user's assistant
    can read it.
    """
    if sys.platform != "win32" and os.geteuid() == 0:
        status = like.stat()
        with suppress(PermissionError):  # some file systems have no owners
            os.chown(new, status.st_uid, status.st_gid)
