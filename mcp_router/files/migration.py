"""Opening what version 0.1 stored. No other module knows those formats.

A list in setup's config has a format number:

1. Setup moved every server that it could. Such a list has neither `format` nor `gateway`.
2. Setup also installed hooks. Such a list has no `format`.
3. Setup moves only the servers that the user names.

A list keeps its old number until `setup --apply` has put its servers back, and until then no
gateway serves it. `gateway/setup/upgrade.py` tidies up the assistant's own files.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from mcp_router.common.errors import InputError
from mcp_router.common.text import digest
from mcp_router.files.reader import read_document
from mcp_router.files.storage import config_folder

FORMAT: Final = 3

EARLIER_DEFAULTS = {
    "mcp-router": {"detail": "signature"},
    "tool-router": {"lazy": True, "read_only_executor": True},
}
"""The settings that setup wrote into a new config of format 1."""

_RETIRED_KEYS = ("edited", "forced", "hooks", "stayed")


def migrated_list(written: Any) -> Any:
    """A server list from setup's config, with a format number and without the retired keys."""
    if not isinstance(written, dict) or "format" in written:
        return written
    kept = {key: value for key, value in written.items() if key not in _RETIRED_KEYS}
    match written:
        case {"edited": True, "copies": list(copies), "servers": dict(servers)}:
            # These servers were added to the assistant after the move, and never left it.
            kept["servers"] = {name: servers[name] for name in servers if name not in copies}
            del kept["copies"]
    return kept | {"format": 2 if written.get("gateway") else 1}


def seen_file() -> Path:
    """The file in which version 0.1's `setup`, without `--apply`, noted the lists that it read."""
    return config_folder() / "seen.json"


def seen_lists() -> list[dict[str, Any]]:
    """The server lists in `seen_file`, each with its catalog but with no servers moved."""
    with suppress(InputError, LookupError, TypeError):  # the file is only a cache
        lists = read_document(seen_file())["server-lists"]
        catalog_only = {"format": FORMAT, "servers": {}, "copies": []}
        return [migrated_list(written) | catalog_only for written in lists]
    return []


def shared_login_folder(url: str) -> Path:
    """The folder in which version 0.1 kept one login for all the entries with this URL."""
    return config_folder() / "logins" / digest(url)[:32]
