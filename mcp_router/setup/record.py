"""Our own config: the lists that setup has taken over, and the snapshots beside them."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_snake

from mcp_router.common.errors import located
from mcp_router.common.json_values import value_at
from mcp_router.files import saved_lists, settings
from mcp_router.files.config import own_config
from mcp_router.files.reader import read_document
from mcp_router.files.saved_lists import SavedList
from mcp_router.files.storage import write_whole
from mcp_router.router.config import options
from mcp_router.setup.draft import PRIVATE, Draft

_DEFAULTS: dict[str, dict[str, Any]] = {
    settings.SECTION: {"detail": "signature"},
    options.SECTION: {"lazy": True, "read_only_executor": True},
}


class Record:
    """The config. All of it but its `server-lists` is the user's to edit, and is kept."""

    def __init__(self) -> None:
        """Read it, if there is one. A fault in it is an `InputError`."""
        self.file = own_config()
        document = read_document(self.file) if self.file.exists() else {}
        self.options = options.read_options(document, self.file)
        with located(self.file):
            self.lists = saved_lists.saved_lists(document)

    def list_at(self, file: Path, key: tuple[str, ...]) -> SavedList | None:
        """What was saved of one list."""
        return next((one for one in self.lists_of(file) if one.key == key), None)

    def lists_of(self, file: Path) -> list[SavedList]:
        """What was saved of a whole file."""
        return [one for one in self.lists if one.file == str(file)]

    def replace(self, file: Path, lists: Iterable[SavedList]) -> None:
        """Save these lists in place of those from `file`. A config left with nothing is removed."""
        by_place = {(one.file, one.key): one for one in lists}
        before = self.lists
        kept = [by_place.pop((o.file, o.key), None) if o.file == str(file) else o for o in before]
        self.lists = [*filter(None, kept), *by_place.values()]
        if self.lists != before:
            self._write(is_losing=any(self._loses_an_entry(one) for one in before))
        in_use = {one.snapshots for one in self.lists}
        self._delete_snapshots(one for one in before if one.snapshots not in in_use)

    def snapshots_of(self, saved: SavedList) -> Path:
        """The folder of a list's snapshots."""
        return self.file.parent / (saved.snapshots or "snapshots")

    def _delete_snapshots(self, lists: Iterable[SavedList]) -> None:
        root = self.file.parent / "snapshots"
        for folder in map(self.snapshots_of, lists):
            if folder.resolve().parent == root.resolve():  # any other folder is the user's own
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            root.rmdir()

    def _loses_an_entry(self, earlier: SavedList) -> bool:
        now = self.list_at(Path(earlier.file), earlier.key)
        return not now or any(now.servers.get(name) != e for name, e in earlier.servers.items())

    def _write(self, *, is_losing: bool) -> None:
        if not self.file.exists():
            write_whole(self.file, b"{}\n", PRIVATE)
        draft = Draft(self.file)
        for section, defaults in _DEFAULTS.items() if self.lists else ():
            written = set(map(to_snake, value_at(draft.document, [section]) or ()))
            draft.change([section], {k: v for k, v in defaults.items() if k not in written})
        lists = [one.model_dump(mode="json", exclude_defaults=True) for one in self.lists]
        draft.change([], {saved_lists.SECTION: lists or None})
        draft.save(back_up=is_losing, mode=PRIVATE)
        if draft.document == _DEFAULTS and not draft.has_comments and not self.file.is_symlink():
            self.file.unlink()
