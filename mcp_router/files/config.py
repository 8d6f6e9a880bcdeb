"""Finding the config file and reading one section of it. Other programs may share the file."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.json_values import value_at
from mcp_router.files.migration import seen_file, seen_lists
from mcp_router.files.reader import read_document
from mcp_router.files.storage import config_folder

CONFIG_VARIABLE = "MCP_ROUTER_CONFIG"
LISTS_SECTION = "server-lists"
SETUP_DEFAULTS: dict[str, dict[str, Any]] = {
    "mcp-router": {"detail": "signature"},
    "tool-router": {"lazy": True, "read_only_executor": True, "activity_log": True},
}
"""The settings that `mcp-router setup` writes into its config, where the user has set none."""


class Section(NamedTuple):
    """One section of a host's config, as `Host.read_section` returns it.

    Args:
        values: The settings as written, or None if there is no such section.
        file: The file that they are from. Relative paths in them start beside it.

    Example:
        >>> Section({"max_tools": 3}, Path("config.json")).values
        {'max_tools': 3}
    """

    values: Any = None
    file: Path | None = None


def own_config() -> Path:
    """Where `mcp-router setup` writes its config. The file may not exist."""
    return config_folder() / "config.json"


def read_config(file: Path) -> Any:
    """The contents of a config file.

    For the config that setup writes, the server lists in version 0.1's `seen.json` are added, if
    that file is still there.
    """
    if file.absolute() != own_config().absolute() or not seen_file().exists():
        return read_document(file)
    document = read_document(file) if file.exists() else SETUP_DEFAULTS
    if not isinstance(document, dict):
        return document
    lists: Any = document.get(LISTS_SECTION, [])
    if not isinstance(lists, list):
        return document
    saved_files = [value_at(saved, ["file"]) for saved in lists]
    seen = [old for old in seen_lists() if old.get("file") not in saved_files]
    return document | {LISTS_SECTION: lists + seen}


def default_config() -> Path | None:
    """The config to use when none is named: `$MCP_ROUTER_CONFIG`, or else setup's if it exists."""
    if named := os.environ.get(CONFIG_VARIABLE):
        return Path(os.path.expanduser(named))
    if os.path.exists(own_config()) or os.path.exists(seen_file()):
        return own_config()
    return None


def section_of(document: Any, file: Path, name: str) -> Section:
    """The section called `name`, which may be absent. A misspelling of it is an `InputError`."""
    if not isinstance(document, dict):
        raise InputError(f'{file}: should be an object, such as {{"{name}": {{...}}}}')
    if name not in document:
        # Other programs' sections are ignored, so a misspelling of ours would go unnoticed.
        for key in document:
            if _letters(str(key)) == _letters(name):
                raise InputError(f"{file}: {quoted(key)} is unknown. Did you mean {name!r}?")
    return Section(document.get(name), file)


def _letters(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()
