"""Expanding the variables in a server's entry."""

import os
import re
from os.path import expanduser
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, quoted
from mcp_router.files.dialects import Syntax

_BRACED = r"\$\{(?:env:)?(?P<name>[^{}]+?)(?::-(?P<default>[^{}]*))?\}"
_BARE = r"\$(?P<bare>[A-Za-z_]\w*)"
_OPENCODE = r"\{env:(?P<optional>[^{}]+)\}|\{file:(?P<file>[^{}]+)\}"
_HOME = r"^(?P<home>~)(?=$|[/\\])"
_IN_ANY_FIELD: dict[Syntax, str] = {
    "none": "(?!)",
    "usual": f"{_HOME}|{_BRACED}",
    "shell": f"{_HOME}|{_BRACED}|{_BARE}",
    "braces": f"{_HOME}|{_OPENCODE}|{_BRACED}",
}
_IN_ENV_AND_HEADERS = _IN_ANY_FIELD | {"usual": _IN_ANY_FIELD["shell"]}


class Variables:
    """Expands the variables of one entry, and remembers which it took from our environment."""

    def __init__(self, syntax: Syntax, folder: Path, project: Path) -> None:
        """`folder` is where relative paths start, and `project` is `${workspaceFolder}`."""
        self._syntax, self._folder, self._project = syntax, folder, project
        self.own: dict[str, str] = {}
        """The entry's own `env` so far, which is looked at first."""
        self.taken: dict[str, str | None] = {}
        self.uses_project = False

    def expand(self, value: Any, *, bare: bool = False) -> Any:
        """The value with the text in it expanded. `bare` admits `$NAME` too."""
        if isinstance(value, str):
            pattern = (_IN_ENV_AND_HEADERS if bare else _IN_ANY_FIELD)[self._syntax]
            return re.sub(pattern, self._replacement, value)
        if isinstance(value, list | tuple):
            return [self.expand(item, bare=bare) for item in value]
        if isinstance(value, dict):
            return {key: self.expand(item, bare=bare) for key, item in value.items()}
        return value

    def get(self, name: str) -> str | None:
        """A variable's value, if it is set."""
        if name in self.own:
            return self.own[name]
        self.taken[name] = os.environ.get(name)
        return self.taken[name]

    def require(self, name: str) -> str:
        """A variable's value. That it is not set is an `InputError`."""
        if (value := self.get(name)) is None:
            raise InputError(f"the environment variable {quoted(name)} is not set")
        return value

    def path(self, written: str) -> Path:
        """The path that an entry means by this text, once its variables are expanded."""
        return self._folder / expanduser(written)

    def read(self, written: str) -> str:
        """The text of a file that an entry names."""
        try:
            return self.path(written).read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8 text"
            raise InputError(f"{self.path(written)} cannot be read: {cause}") from None

    def _replacement(self, found: re.Match[str]) -> str:
        match {group: text for group, text in found.groupdict().items() if text is not None}:
            case {"home": home}:
                return expanduser(home)
            case {"bare": name}:  # a password may hold a dollar sign
                value = self.get(name)
                return found[0] if value is None else value
            case {"optional": name}:
                return self.get(name) or ""
            case {"file": written}:
                return self.read(written).strip()
        return self._braced(found["name"], found["default"])

    def _braced(self, name: str, default: str | None) -> str:
        if name.startswith(("input:", "command:", "config:")):
            raise InputError(f"only VS Code can ask for {quoted(name)}; use ${{env:NAME}} instead")
        if name in ("workspaceFolder", "workspaceFolderBasename") and name not in os.environ:
            return str(self._workspace()) if name == "workspaceFolder" else self._workspace().name
        editor = {"userHome": expanduser("~"), "pathSeparator": os.sep, "/": os.sep}
        if name in editor:
            return os.environ.get(name, editor[name])
        return self.require(name) if default is None else self.get(name) or default

    def _workspace(self) -> Path:
        # An assistant with no project open starts its servers at home, or in the root folder.
        if Path.home().resolve().is_relative_to(self._project.resolve()):
            raise InputError(
                f"${{workspaceFolder}} would be {self._project}, which is no project; "
                "start in the project's folder"
            )
        self.uses_project = True
        return self._project
