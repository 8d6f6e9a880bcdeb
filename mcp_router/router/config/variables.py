"""Expanding `${X}`, `${X:-default}` and `${env:X}` in a server's entry."""

import os
import re
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, quoted

_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")


class Variables:
    """Expands the variables of one entry, and remembers their values, which may be secret."""

    def __init__(self, folder: Path) -> None:
        workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
        self._editor = {"workspaceFolder": str(workspace), "userHome": os.path.expanduser("~")}
        self.used: list[str] = []

    def expand(self, value: Any) -> Any:
        if isinstance(value, str):
            return _VARIABLE.sub(lambda found: self._value(found[1], found[2]), value)
        if isinstance(value, list | tuple):
            return [self.expand(item) for item in value]
        if isinstance(value, dict):
            return {key: self.expand(item) for key, item in value.items()}
        return value

    def _value(self, name: str, default: str | None) -> str:
        if name.startswith("input:"):
            raise InputError(f"only VS Code can ask for {quoted(name)}; use ${{env:NAME}} instead")
        value = os.environ.get(name)
        if value is None and name in self._editor:
            return self._editor[name]
        if not value and default is not None:
            return default
        if value is None:
            raise InputError(f"the environment variable {quoted(name)} is not set")
        self.used.append(value)
        return value
