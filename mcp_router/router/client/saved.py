"""A server's last listing on disk, for a lazy start. docs/reference/files.md has the format."""

import json
import math
import os
import re
import time
from contextlib import suppress
from os.path import exists, isabs, realpath
from pathlib import Path

from mcp_router.common.json_values import with_each_text
from mcp_router.common.text import digest, to_json
from mcp_router.files.storage import PRIVATE, config_folder, write_whole
from mcp_router.router.client.listing import Listing
from mcp_router.servers.spec import ServerSpec

_FORMAT = 1
# A secret that a server repeats in its listing is stored as a short digest between two NULs.
_PLACEHOLDER = re.compile("\0[0-9a-f]{8}\0")


class SavedListing:
    """The file that holds one server's listing.

    The file's name is a digest of the server's name, its launch settings and `origin`, so a
    different server never gets this listing. `origin` is the server list's file, or else the
    project's folder.
    """

    def __init__(self, name: str, spec: ServerSpec, origin: Path) -> None:
        entry = spec.model_dump(include={"type", "command", "args", "env", "cwd", "url", "headers"})
        place = os.getcwd() if _names_relative_path(spec) else ""
        key = json.dumps([name, entry, realpath(origin), place], sort_keys=True)
        self._file = config_folder() / "listings" / f"{digest(key)[:32]}.json"
        secrets = spec.secrets(settings_too=True)
        self._secrets = {f"\0{digest(key + secret)[:8]}\0": secret for secret in secrets}

    def load(self) -> Listing | None:
        """Read the listing. Returns None if the file is missing or cannot be used."""
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            stored = json.loads(self._file.read_bytes())
            if stored["format"] == _FORMAT:
                return Listing.model_validate(with_each_text(self._revealed, stored["listing"]))
        return None

    def age(self) -> float:
        """The seconds since the server last gave this listing."""
        try:
            return time.time() - self._file.stat().st_mtime
        except OSError:
            return math.inf

    def save(self, listing: Listing) -> None:
        """Replace the file, readable by its owner alone. Raises `InputError` if that fails."""
        fields = listing.model_dump(by_alias=True, exclude_none=True, mode="json")
        stored = {"format": _FORMAT, "listing": with_each_text(self._hidden, fields)}
        write_whole(self._file, to_json(stored).encode(), PRIVATE)

    def _hidden(self, text: str) -> str:
        for placeholder, secret in self._secrets.items():
            text = text.replace(secret, placeholder)
        return text

    def _revealed(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._secrets[found[0]], text)


def _names_relative_path(spec: ServerSpec) -> bool:
    """Whether the command line has a relative path, whose meaning depends on the working folder."""
    words = (word.rpartition("=")[2] for word in (spec.command, *spec.args))
    return spec.cwd is None and any(not isabs(word) and exists(word) for word in words)
