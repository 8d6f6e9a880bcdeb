"""Expanding the variables in a server's entry."""

import os
import re
from os.path import expanduser
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mcp_router.common.errors import InputError, quoted

# The ways to write a variable. An assistant's `Expansion` joins those that it knows.
_DEFAULT = r"(?::-(?P<default>[^{}]*))?"
PLAIN = rf"\$\{{(?P<name>\w+){_DEFAULT}\}}"
ENV_PREFIXED = r"\$\{env:(?P<name>[^{}]+)\}"
BRACED = rf"\$\{{(?:env:)?(?P<name>[^{{}}]+?){_DEFAULT}\}}"
EDITORS = (
    r"\$\{(?=env:|input:|command:|config:|workspace|userHome|pathSep|/)(?:env:)?(?P<name>[^{}]+)\}"
)
BARE = r"\$(?P<bare>[A-Za-z_]\w*)"
OPENCODE = r"\{env:(?P<optional>[^{}]+)\}|\{file:(?P<file>[^{}]+)\}"
HOME = r"^(?P<home>~)(?=$|[/\\])"


class Expansion(NamedTuple):
    """Which variables are expanded in an entry, and how."""

    anywhere: str
    in_env: str = ""
    in_headers: str = ""
    """These two patterns stand in for `anywhere` in those fields, if they are given."""
    unset: Literal["refused", "kept", "empty"] = "refused"
    """What becomes of `${NAME}` if there is no such variable."""
    knows_editor: bool = False
    """Whether names such as `workspaceFolder` mean what they do in VS Code."""
    reads_own_env: bool = False
    """Whether the entry's own `env` is looked at first."""


NONE = Expansion("(?!)", unset="kept")
LENIENT = Expansion(
    anywhere=f"{HOME}|{BRACED}",
    in_env=f"{HOME}|{BRACED}|{BARE}",
    in_headers=f"{HOME}|{BRACED}|{BARE}",
    knows_editor=True,
    reads_own_env=True,
)


class Variables:
    """Expands the variables of one entry, and remembers which it took from our environment."""

    def __init__(self, expansion: Expansion, folder: Path, project: Path) -> None:
        """`folder` is where relative paths start, and `project` is `${workspaceFolder}`."""
        self.expansion = expansion
        self._folder, self._project = folder, project
        self.own: dict[str, str] = {}
        """The entry's own `env` so far."""
        self.taken: dict[str, str | None] = {}
        self.uses_project = False

    def expand(self, value: Any, pattern: str = "") -> Any:
        """The value with the text in it expanded, by `pattern` or else as in any field."""
        if isinstance(value, str):
            return re.sub(pattern or self.expansion.anywhere, self._replacement, value)
        if isinstance(value, list | tuple):
            return [self.expand(item, pattern) for item in value]
        if isinstance(value, dict):
            return {key: self.expand(item, pattern) for key, item in value.items()}
        return value

    def get(self, name: str) -> str | None:
        """A variable's value, if it is set."""
        if name in self.own and self.expansion.reads_own_env:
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
        name, default = found["name"], found.groupdict().get("default")
        if self.expansion.knows_editor and (value := self._editors(name)) is not None:
            return value
        if default is not None:
            return self.get(name) or default
        if self.expansion.unset == "refused":
            return self.require(name)
        if (value := self.get(name)) is not None:
            return value
        return found[0] if self.expansion.unset == "kept" else ""

    def _editors(self, name: str) -> str | None:
        if name.startswith(("input:", "command:", "config:")):
            raise InputError(f"only VS Code can ask for {quoted(name)}; use ${{env:NAME}} instead")
        if name in os.environ:
            return None
        if name == "workspaceFolder":
            return str(self._workspace())
        if name == "workspaceFolderBasename":
            return self._workspace().name
        return {"userHome": expanduser("~"), "pathSeparator": os.sep, "/": os.sep}.get(name)

    def _workspace(self) -> Path:
        # An assistant with no project open starts its servers at home, or in the root folder.
        if Path.home().resolve().is_relative_to(self._project.resolve()):
            raise InputError(
                f"${{workspaceFolder}} would be {self._project}, which is no project; "
                "start in the project's folder"
            )
        self.uses_project = True
        return self._project
