"""Resolving the `$ref`s of an OpenAPI document. Local files are read, but no URL is fetched."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, located
from mcp_router.common.text import shortened
from mcp_router.files.reader import read_document
from mcp_router.schema.structure import Schema, items_of, pointer_of, resolve

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|[/\\]{2}")
_LONGEST_NAMED = 300


class References:
    """The references of one document, which may lead to files under its own folder.

    A file is read only when it is needed. That file's references are then rewritten to be relative
    to the document's folder, so that a reference can be followed without knowing which file it came
    from.
    """

    def __init__(self, document: Any, file: Path | None) -> None:
        self._document = document
        self._folder: Path | None = None
        self._files: dict[Path, Any] = {}
        self._targets: dict[str, Any] = {}
        if file:
            real = Path(os.path.realpath(file))
            self._folder = real.parent
            self._files[real] = document

    def target(self, reference: str) -> Any:
        """What a reference points at. Raises `InputError` if the reference cannot be followed."""
        if reference not in self._targets:
            with located(_named(reference)):
                self._targets[reference] = self._look_up(reference)
        return self._targets[reference]

    def followed(self, value: Any) -> Any:
        """The value at the end of a chain of references. Members beside a `$ref` override it."""
        seen = set()
        beside: dict[str, Any] = {}
        while (reference := reference_in(value)) is not None:
            if reference in seen:
                raise InputError(f"{_named(reference)}: leads back to itself")
            seen.add(reference)
            beside = value | beside
            del beside["$ref"]
            value = self.target(reference)
        return value | beside if isinstance(value, dict) else value

    def parts_of(self, schema: Any) -> list[Schema]:
        """The schema and all that its `$ref` and `allOf` add to it, the nearest first."""
        parts: dict[int, Schema] = {}
        pending = [schema]
        for part in pending:  # The loop appends to `pending`.
            if not isinstance(part, dict) or id(part) in parts:
                continue
            parts[id(part)] = part
            if (reference := reference_in(part)) is not None:
                pending.append(self.target(reference))
            pending += items_of(part, "allOf")
        return list(parts.values())

    def _look_up(self, reference: str) -> Any:
        address, _, pointer = reference.partition("#")
        root = self._file_at(address) if address else self._document
        target = resolve(f"#{pointer}", root)
        if target is None:
            raise InputError("points at nothing")
        return target

    def _file_at(self, address: str) -> Any:
        if _URL.match(address):
            raise InputError("is a URL, and nothing is fetched. Save it in the document's folder")
        if self._folder is None:
            raise InputError("is another file. Load the document by its path to have that read")
        file = _real_path(address, self._folder)
        if not file.is_relative_to(self._folder):
            raise InputError("is outside the document's folder")
        if not os.path.isfile(file):
            raise InputError("there is no such file")
        if file not in self._files:
            self._files[file] = read_document(file)
            _rebase(self._files[file], file.relative_to(self._folder))
        return self._files[file]


def reference_in(value: Any) -> str | None:
    """The value's own `$ref`, if it has one."""
    reference = value.get("$ref") if isinstance(value, dict) else None
    return reference if isinstance(reference, str) else None


def name_of(reference: str) -> str:
    """A plain name for what a reference points at.

    >>> name_of("#/components/schemas/Pet"), name_of("models/ssh-key.yml")
    ('Pet', 'ssh_key')
    """
    address, _, pointer = reference.partition("#")
    keys = pointer_of(f"#{pointer}")
    name = keys[-1] if keys else Path(_decoded(address)).stem
    return re.sub(r"\W", "_", name, flags=re.ASCII) or "schema"


def files_named_in(value: Any, file: Path) -> set[Path]:
    """The real path of each file to which a file's value refers. None of them is read."""
    folder = Path(os.path.realpath(file)).parent
    files = set()
    for address in {holder["$ref"].partition("#")[0] for holder in _holders(value)}:
        if address and not _URL.match(address):
            with suppress(InputError):  # A bad address is refused later, if a tool needs it.
                files.add(_real_path(address, folder))
    return files


def _holders(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON value that has a `$ref`."""
    if reference_in(value) is not None:
        yield value
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _holders(member)


def _rebase(value: Any, file: Path) -> None:
    """Rewrite the references in a file's value to be relative to the document's folder.

    `file` is the path of that file, relative to the same folder.
    """
    own_address = file.as_posix().replace("%", "%25").replace("#", "%23")
    own_folder = own_address.rpartition("/")[0] or "."
    for holder in _holders(value):
        reference = holder["$ref"]
        if reference.startswith("#"):
            holder["$ref"] = own_address + reference
        elif not reference.startswith("/") and not _URL.match(reference):
            holder["$ref"] = f"{own_folder}/{reference}"


def _real_path(address: str, folder: Path) -> Path:
    try:
        return Path(os.path.realpath(folder / _decoded(address)))
    except (OSError, ValueError):  # For example, the name holds a null character.
        raise InputError("there is no such file") from None


def _decoded(address: str) -> str:
    """The address without its percent escapes. This layer may not import `urllib`."""
    as_pointer = "#/" + address.replace("~", "~0")
    return "/".join(pointer_of(as_pointer) or [])


def _named(reference: str) -> str:
    return f"$ref {shortened(reference, _LONGEST_NAMED)!r}"
