"""Reading and writing MCP Router's own config, where setup keeps a record of each server list."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic.alias_generators import to_snake

from mcp_router.common.errors import InputError, located
from mcp_router.common.json_values import value_at
from mcp_router.common.text import to_json
from mcp_router.files.config import LISTS_SECTION, SETUP_DEFAULTS, own_config, read_config
from mcp_router.files.migration import EARLIER_DEFAULTS, seen_file
from mcp_router.files.reader import read_document
from mcp_router.files.storage import (
    PRIVATE,
    config_folder,
    give_owner,
    has_content,
    make_folder,
    remove_drafts,
    write_whole,
)
from mcp_router.gateway.setup import skill
from mcp_router.gateway.setup.file_edit import FileEdit, backups_of, remove_drafts_of
from mcp_router.servers.lists import ServerList, gateway_variables
from mcp_router.servers.options import read_options
from mcp_router.servers.saved_lists import LIST_VARIABLE, PROJECT_VARIABLE, SavedList, saved_lists

_LOCK_SECONDS = 600


@contextmanager
def locked() -> Iterator[None]:
    """Hold the lock that lets only one run of setup write at a time."""
    file = config_folder() / "setup.lock"
    lock = FileLock(file, timeout=_LOCK_SECONDS, mode=PRIVATE)
    make_folder(file.parent)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("another `mcp-router setup` is still running") from None
    except OSError as error:
        raise InputError(f"{file}: cannot be locked: {error.strerror}") from None
    try:
        give_owner(file, like=file.parent)
        _remove_own_drafts()
        yield
    finally:
        lock.release()


def _remove_own_drafts() -> None:
    """Delete the temporary files that a killed run of setup may have left in our config folder."""
    root = config_folder()
    for file in (own_config(), seen_file(), skill.our_copy()):
        remove_drafts_of(file)
    for folder in (root / "listings", *root.glob("snapshots/*"), *root.glob("backups/*")):
        remove_drafts(folder)


class SetupConfig:
    """Our config file. Setup owns its `server-lists`, and preserves the user's other settings."""

    def __init__(self) -> None:
        """Read the config if it exists. A faulty config raises an `InputError`."""
        self.file = own_config()
        exists = self.file.exists() or seen_file().exists()
        document = read_config(self.file) if exists else {}
        self.options = read_options(document, self.file)
        with located(self.file):
            self.lists = saved_lists(document)
        self._written = self.lists
        self.earlier_paths: list[Path] = []
        """The paths that files had when they were saved, for each record that `recognise` found."""

    def recognise(self, listed: ServerList) -> None:
        """Recover the record of a list that has a gateway but no servers saved under its path.

        That happens when a project is renamed or copied, and the gateway's entry then still names
        the list's old path. It also happens when the user restores an old version of the
        assistant's file, and a backup of our config then has the record.
        """
        current = self.list_at(listed.file, listed.key)
        if not listed.gateways() or (current and current.servers):
            return
        env = gateway_variables(listed.entries[listed.gateways()[0]])
        project = env.get(PROJECT_VARIABLE) if listed.project else None
        for old in self._records():
            if (old.file, old.project) != (env[LIST_VARIABLE], project) or not old.servers:
                continue
            place = {"file": str(listed.file), "key": listed.key, "project": listed.project}
            others = [one for one in self.lists if one is not current]
            self.lists = [*others, old.model_copy(update=place)]
            self.earlier_paths.append(Path(old.file))
            if old in self.lists[:-1] and _is_gone(old):
                self.lists.remove(old)
            return

    def list_at(self, file: Path, key: tuple[str, ...]) -> SavedList | None:
        """The record of the list at `key` in `file`, if there is one."""
        return next((one for one in self.lists_of(file) if one.key == key), None)

    def lists_of(self, file: Path) -> list[SavedList]:
        """The records of all the lists in `file`."""
        return [one for one in self.lists if one.file == str(file)]

    def replace(self, file: Path, lists: Iterable[SavedList]) -> None:
        """Replace the records of `file` with `lists`, and delete any snapshots left unused.

        The config file is deleted if it then holds nothing but setup's defaults.
        """
        by_place = {(one.file, one.key): one for one in lists}
        kept = []
        for old in self.lists:
            if old.file != str(file):
                kept.append(old)
            elif (old.file, old.key) in by_place:
                kept.append(by_place.pop((old.file, old.key)))
        self.lists = [*kept, *by_place.values()]
        before = self._written
        if self.lists != before or seen_file().exists():
            self._write(back_up=any(self._loses_an_entry(one) for one in before))
            seen_file().unlink(missing_ok=True)  # the config has taken over this 0.1 file's lists
        self._written = self.lists
        in_use = {one.snapshots for one in self.lists}
        self._delete_snapshots(one for one in before if one.snapshots not in in_use)

    def _records(self) -> Iterator[SavedList]:
        """Every record in the config, and then those in its backups, newest backup first."""
        yield from list(self.lists)
        for backup in sorted(backups_of(self.file).glob("*"), reverse=True):
            with suppress(InputError):
                yield from saved_lists(read_document(backup))

    def _delete_snapshots(self, lists: Iterable[SavedList]) -> None:
        root = self.file.parent / "snapshots"
        for folder in filter(None, (saved.snapshot_folder(self.file) for saved in lists)):
            if folder.resolve().parent == root.resolve():  # any other folder is the user's own
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            root.rmdir()

    def _loses_an_entry(self, earlier: SavedList) -> bool:
        now = self.list_at(Path(earlier.file), earlier.key)
        if not now:
            return True
        return any(now.servers.get(name) != entry for name, entry in earlier.servers.items())

    def _write(self, *, back_up: bool) -> None:
        if not self.file.exists():
            # Create the file together with its lists, because a config with none does not load.
            document = SETUP_DEFAULTS | {LISTS_SECTION: _as_json(self.lists)}
            write_whole(self.file, f"{to_json(document, indent=2)}\n".encode(), PRIVATE)
        edit = FileEdit(self.file)
        if self.lists:
            for section, defaults in SETUP_DEFAULTS.items():
                written = set(map(to_snake, value_at(edit.document, [section]) or ()))
                missing = {key: value for key, value in defaults.items() if key not in written}
                edit.change([section], missing)
        edit.change([], {LISTS_SECTION: _as_json(self.lists) or None})
        edit.save(back_up=back_up, mode=PRIVATE)
        is_all_ours = edit.document in (SETUP_DEFAULTS, EARLIER_DEFAULTS) and not edit.has_comments
        if is_all_ours and not self.file.is_symlink():
            self.file.unlink()


def _as_json(lists: Iterable[SavedList]) -> list[dict[str, Any]]:
    return [one.model_dump(mode="json", exclude_defaults=True) for one in lists]


def _is_gone(saved: SavedList) -> bool:
    """Whether the assistant's file is missing, or lacks the list that `saved` describes."""
    if not has_content(saved.file):
        return True
    with suppress(InputError):
        return not value_at(read_document(Path(saved.file)), saved.key)
    return False
