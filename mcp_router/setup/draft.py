"""Changing a file that a person also edits, so that nothing else in it changes."""

import hashlib
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.reader import parse_document, read_document
from mcp_router.files.storage import config_folder, write_whole
from mcp_router.setup.syntax import Key, syntax_of

PRIVATE = 0o600


class Draft:
    """A file's next text. Each change is read back, and must be all that has changed."""

    def __init__(self, file: Path) -> None:
        """Read the file. That it cannot be read is an `InputError`."""
        self.file = file
        self.document: dict[str, Any] = read_document(file)
        self._original = file.read_bytes()
        self._syntax = syntax_of(file.suffix)
        self._encoding = json.detect_encoding(self._original)
        text = self._original.decode(self._encoding)
        newlines = set(re.findall(r"\r\n?|\n", text))
        self._newline = newlines.pop() if len(newlines) == 1 else "\n"
        self._text = self._first_text = text.replace(self._newline, "\n")

    @property
    def has_comments(self) -> bool:
        """Whether the file says more than its values."""
        return bool(self._syntax.comments(self._text))

    def change(self, key: Key, members: Mapping[str, Any]) -> None:
        """Set members of the object at `key`, making it if need be. None takes a member out.

        Raises:
            InputError: The file is laid out in a way that we cannot edit without loss.
        """
        found = value_at(self.document, key)
        if not isinstance(found, dict):
            if added := {name: value for name, value in members.items() if value is not None}:
                self.change(key[:-1], {key[-1]: added})
            return
        members = {name: value for name, value in members.items() if found.get(name) != value}
        added = {name: value for name, value in members.items() if value is not None}
        if not members:
            return
        expected = deepcopy(self.document)
        edited = value_at(expected, key)
        for name in members:
            edited.pop(name, None)
        edited |= added
        with suppress(InputError, TypeError):  # TOML has no null, for one
            text = self._syntax.edit(self._text, key, members.keys(), added)
            if self._says_the_same(text, expected):
                self._text, self.document = text, expected
                return
        raise InputError(f"{self.file}: is laid out in a way that setup cannot edit without loss")

    def save(self, *, back_up: bool = True, mode: int | None = None) -> Path | None:
        """Replace the file if it has changed, and return the backup if one was made.

        Raises:
            InputError: The file is read-only, or another program has written it meanwhile.
        """
        if self._text == self._first_text:
            return None
        target = self.file.resolve()  # a link into the user's dotfiles stays a link
        mode = mode or stat.S_IMODE(target.stat().st_mode)
        if not mode & stat.S_IWUSR:
            raise InputError(f"{self.file}: is read-only")
        text = self._text.replace("\n", self._newline)
        data = self._earlier_form() or text.encode(self._encoding, "backslashreplace")
        backup = backups_of(self.file) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}{self.file.suffix}"
        if back_up:
            write_whole(backup, self._original, PRIVATE)
        if target.read_bytes() != self._original:
            raise InputError(f"{self.file}: another program has just written it; try again")
        write_whole(target, data, mode)
        os.chmod(target, mode)  # whatever the umask
        return backup if back_up else None

    def _says_the_same(self, text: str, document: dict[str, Any]) -> bool:
        """Whether the text has these values, and the comments that the file has."""
        has_values = _canonical(parse_document(text, self.file.suffix)) == _canonical(document)
        return has_values and self._comments(text) == self._comments(self._text)

    def _comments(self, text: str) -> Counter[str]:
        return Counter(text[start:end].strip() for start, end in self._syntax.comments(text))

    def _earlier_form(self) -> bytes | None:
        """A backup that says the same has the user's own order and layout, so it is preferred."""
        for backup in sorted(backups_of(self.file).glob("*"), reverse=True):
            with suppress(OSError, ValueError):
                data = backup.read_bytes()
                text = data.decode(json.detect_encoding(data)).replace(self._newline, "\n")
                if self._says_the_same(text, self.document):
                    return data
        return None


def backups_of(file: Path) -> Path:
    """The folder of a file's earlier versions."""
    return config_folder() / "backups" / label_for(file.name.lstrip("."), str(file))


def label_for(readable: str, *identity: str) -> str:
    """A folder's name that a person can recognise, and that is different for each identity."""
    return f"{readable}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]}"


def _canonical(document: Any) -> str:
    """To Python 1 equals true, and NaN differs from itself."""
    return json.dumps(document, sort_keys=True, default=str)
