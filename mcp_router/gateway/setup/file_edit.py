"""Changing a file that a person also edits, so that nothing else in it changes."""

import glob
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.common.text import digest
from mcp_router.files.reader import parse_document, read_document
from mcp_router.files.storage import PRIVATE, config_folder, remove_drafts, stamp_of, write_whole
from mcp_router.gateway.setup.syntax import Key, Syntax, syntax_of

_MOST_BACKUPS_READ = 20


class OvertakenError(InputError):
    """Another program wrote the file between our reading it and our saving it."""


class _Version(NamedTuple):
    """A file's text, and the document that the text parses to."""

    text: str
    document: dict[str, Any]


class FileEdit:
    """Pending changes to a JSONC, TOML or YAML file, which `save` writes.

    After each change the new text is parsed, to check that no other value has changed and that no
    comment is lost.

    A member that is put back is copied from a backup if possible. That restores its comments and
    its spelling, such as a `0123` that would otherwise be written `123`.
    """

    def __init__(self, file: Path, earlier_paths: Sequence[Path] = ()) -> None:
        """Read the file, or raise an `InputError`. Backups of its `earlier_paths` are used too."""
        self.file = file
        stamp = stamp_of(file)
        document = read_document(file)
        if not isinstance(document, dict):
            raise InputError(f"{file}: should be an object")
        self._paths = [file, *earlier_paths]
        self._bytes = file.read_bytes()
        self._check_unchanged(stamp_of(file) == stamp)
        self._syntax: Syntax = syntax_of(file.suffix)
        self._encoding = json.detect_encoding(self._bytes)
        text = self._bytes.decode(self._encoding)
        newlines = set(re.findall(r"\r\n?|\n", text))
        self._newline = newlines.pop() if len(newlines) == 1 else "\n"
        self._first = self._now = _Version(text.replace(self._newline, "\n"), document)
        self._inverse: list[tuple[Key, dict[str, Any]]] = []
        """The changes that would undo those made so far, in the order in which to apply them."""

    @property
    def original(self) -> dict[str, Any]:
        """The file's document as it was read."""
        return self._first.document

    @property
    def document(self) -> dict[str, Any]:
        """The file's document with the changes made so far."""
        return self._now.document

    @property
    def has_comments(self) -> bool:
        """Whether the text has any comment."""
        return bool(self._syntax.comments(self._now.text))

    def change(self, key: Key, members: Mapping[str, Any]) -> None:
        """Set members of the object at `key`, creating the object if needed. None removes a member.

        Raises:
            InputError: The file is laid out in a way that we cannot edit without loss.
        """
        found = value_at(self.document, key)
        if not isinstance(found, dict):
            if added := _present(members):
                self.change(key[:-1], {key[-1]: added})
            return
        members = {name: value for name, value in members.items() if found.get(name) != value}
        self._inverse.insert(0, (key, {name: found.get(name) for name in members}))
        for name, value in _present(members).items():
            if name not in found and (restored := self._restored(key, name, value)):
                self._now = restored
                del members[name]
        if members:
            self._now = self._changed(self._now, key, members)

    def save(self, *, back_up: bool = True, mode: int | None = None) -> Path | None:
        """Replace the file if it has changed, and return the backup if one was made.

        Raises:
            InputError: The file cannot be replaced, or another program has written it meanwhile.
        """
        if self._now.text == self._first.text:
            return None
        text = self._now.text.replace("\n", self._newline)
        data = self.earlier_form() or text.encode(self._encoding, "backslashreplace")
        backup = backups_of(self.file) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}{self.file.suffix}"
        self._replace(data, mode, backup if back_up else None)
        return backup if back_up else None

    def earlier_form(self) -> bytes | None:
        """The bytes of a backup that these changes restore, or None if there is no such backup.

        A backup qualifies if it has the same values as the changed document, and if the file has
        had no other edit since. Writing those bytes makes an undo exact.
        """
        for data, earlier in self._backups:
            if _canonical(earlier.document) != _canonical(self.document):
                continue
            with suppress(InputError):
                for key, members in self._inverse:
                    earlier = self._changed(earlier, key, members) if members else earlier
                if _lines(earlier.text) == _lines(self._first.text):
                    return data
        return None

    def _replace(self, data: bytes, mode: int | None, backup: Path | None) -> None:
        target = self.file.resolve()  # write to a symlink's target, so that the link survives
        status = target.stat()
        mode = mode or stat.S_IMODE(status.st_mode)
        if not mode & stat.S_IWUSR:
            raise InputError(f"{self.file}: is read-only")
        if status.st_nlink > 1:
            raise InputError(f"{self.file}: has hard links, which replacing it would break")
        if backup:
            write_whole(backup, self._bytes, PRIVATE)
        self._check_unchanged(target.read_bytes() == self._bytes)
        write_whole(target, data, mode)
        os.chmod(target, mode)  # the umask may have cleared some of the mode's bits

    def _check_unchanged(self, is_unchanged: bool) -> None:
        if not is_unchanged:
            raise OvertakenError(f"{self.file}: another program has just written it; try again")

    def _changed(self, version: _Version, key: Key, members: Mapping[str, Any]) -> _Version:
        # A TypeError means that the format cannot hold a value. TOML has no null, for example.
        with suppress(InputError, TypeError, LookupError):
            text = self._syntax.edit(version.text, key, members.keys(), _present(members))
            return self._checked(version, key, members, text)
        raise InputError(f"{self.file}: is laid out in a way that setup cannot edit without loss")

    def _restored(self, key: Key, name: str, value: Any) -> _Version | None:
        """The current version plus a member copied from a backup, if any backup has that value."""
        for _, earlier in self._backups:
            if _canonical(value_at(earlier.document, [*key, name])) != _canonical(value):
                continue
            with suppress(InputError, LookupError):
                lines = self._syntax.with_comments(earlier.text, key, name)
                text = self._syntax.without_comments(self._now.text, self._comments(lines))
                text = self._syntax.edit(text, key, (), lines)
                return self._checked(self._now, key, {name: value}, text)
        return None

    def _checked(self, old: _Version, key: Key, members: Mapping[str, Any], text: str) -> _Version:
        """The new version. Raises if `text` changes more than `members`, or loses a comment."""
        expected = deepcopy(old.document)
        edited = value_at(expected, key)
        for name in members:
            edited.pop(name, None)
        edited |= _present(members)
        has_values = _canonical(parse_document(text, self.file.suffix)) == _canonical(expected)
        if not has_values or self._comments(old.text) - self._comments(text):
            raise InputError("the edit would lose something")
        return _Version(text, expected)

    def _comments(self, text: str) -> Counter[str]:
        return Counter(text[start:end].strip() for start, end in self._syntax.comments(text))

    @cached_property
    def _backups(self) -> list[tuple[bytes, _Version]]:
        """The bytes and parsed version of each recent backup, newest first."""
        files = [file for path in self._paths for file in backups_of(path).glob("*")]
        backups = []
        for file in sorted(files, key=lambda file: file.name, reverse=True)[:_MOST_BACKUPS_READ]:
            with suppress(OSError, ValueError):
                data = file.read_bytes()
                text = data.decode(json.detect_encoding(data)).replace(self._newline, "\n")
                backups.append((data, _Version(text, parse_document(text, self.file.suffix))))
        return backups


def remove_drafts_of(file: Path) -> None:
    """Delete the temporary files that a killed setup left beside `file`. Needs setup's lock."""
    target = Path(os.path.realpath(file))
    remove_drafts(target.parent, glob.escape(target.name))


def backups_of(file: Path) -> Path:
    """The folder of a file's earlier versions."""
    return config_folder() / "backups" / label_for(file.name.lstrip("."), str(file))


def label_for(readable: str, *identity: str) -> str:
    """A folder name made of `readable` and a short hash of `identity`, which makes it unique."""
    return f"{readable}-{digest(ascii(identity))[:8]}"


def _present(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


def _canonical(document: Any) -> str:
    """JSON text for comparing documents, because in Python 1 equals True and NaN is never equal."""
    return json.dumps(document, sort_keys=True, default=str)


def _lines(text: str) -> list[str]:
    """The lines to compare, ignoring the blank lines and trailing commas that our edits change."""
    return [line.rstrip().removesuffix(",") for line in text.split("\n") if line.strip()]
