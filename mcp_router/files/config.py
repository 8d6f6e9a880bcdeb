"""Finding the config file, and one section of it. Other programs may share the file."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError, quoted
from mcp_router.files.reader import read_document
from mcp_router.files.storage import config_folder

CONFIG_VARIABLE = "MCP_ROUTER_CONFIG"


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


def seen_file() -> Path:
    """Where `mcp-router setup` notes the lists that it has only looked at."""
    return config_folder() / "seen.json"


def read_config(file: Path) -> Any:
    """A config's document. After a mere look, setup's config stands for its defaults."""
    if file == own_config() and not file.exists() and seen_file().exists():
        return {"mcp-router": {"detail": "signature"}, "server-lists": []}
    return read_document(file)


def default_config() -> Path | None:
    """The config to use when none is named: the variable's, or else ours if there is one."""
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
        # Other sections are left alone, but ours under another spelling must not pass for one.
        for key in document:
            if _letters(str(key)) == _letters(name):
                raise InputError(f"{file}: {quoted(key)} is unknown. Did you mean {name!r}?")
    return Section(document.get(name), file)


def _letters(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()
