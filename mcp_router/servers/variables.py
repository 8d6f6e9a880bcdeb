"""Expanding the variables in a server's entry."""

import os
import re
from os.path import expanduser
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mcp_router.common.errors import InputError, quoted

# The ways to write a variable. An `Expansion` joins the patterns that one assistant supports.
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
    """The pattern of the variables that are expanded in any field."""
    in_env: str = ""
    in_headers: str = ""
    """If set, `in_env` and `in_headers` replace `anywhere` in the entry's `env` and `headers`."""
    unset: Literal["refused", "kept", "empty"] = "refused"
    """What becomes of `${NAME}` if there is no such variable."""
    knows_editor: bool = False
    """Whether names such as `workspaceFolder` mean what they do in VS Code."""
    reads_own_env: bool = False
    """Whether a variable is looked up in the entry's own `env` before our environment."""


NONE = Expansion("(?!)", unset="kept")
LENIENT = Expansion(
    anywhere=f"{HOME}|{BRACED}",
    in_env=f"{HOME}|{BRACED}|{BARE}",
    in_headers=f"{HOME}|{BRACED}|{BARE}",
    knows_editor=True,
    reads_own_env=True,
)


class Variables:
    """Expands the variables of one entry, and records the ones read from our environment."""

    def __init__(self, expansion: Expansion, folder: Path, project: Path) -> None:
        """`folder` is where relative paths start, and `project` is `${workspaceFolder}`."""
        self.expansion = expansion
        self._folder, self._project = folder, project
        self.own: dict[str, str] = {}
        """The part of the entry's own `env` that has been expanded so far."""
        self.taken: dict[str, str | None] = {}
        """The variables read from our environment. None stands for a variable that is not set."""
        self.uses_project = False

    def expand(self, value: Any, pattern: str = "") -> Any:
        """Expand the variables in every string of a value. `pattern` defaults to `anywhere`."""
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
        """A variable's value. Raises `InputError` if the variable is not set."""
        if (value := self.get(name)) is None:
            raise InputError(f"the environment variable {quoted(name)} is not set")
        return value

    def path(self, written: str) -> Path:
        """Resolve a path from an entry, whose variables have already been expanded."""
        return self._folder / expanduser(written)

    def read(self, written: str) -> str:
        """The text of a file that an entry names."""
        try:
            return self.path(written).read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8 text"
            raise InputError(f"{self.path(written)} cannot be read: {cause}") from None

    def _replacement(self, found: re.Match[str]) -> str:
        groups = {group: text for group, text in found.groupdict().items() if text is not None}
        match groups:
            case {"home": home}:
                return expanduser(home)
            case {"bare": name}:  # an unset `$NAME` is kept, as it may be part of a password
                value = self.get(name)
                return found[0] if value is None else value
            case {"optional": name}:
                return self.get(name) or ""
            case {"file": written}:
                return self.read(written).strip()
        name = found["name"]
        default = groups.get("default")
        if self.expansion.knows_editor and (value := self._editor_variable(name)) is not None:
            return value
        if default is not None:
            return self.get(name) or default
        if self.expansion.unset == "refused":
            return self.require(name)
        if (value := self.get(name)) is not None:
            return value
        return found[0] if self.expansion.unset == "kept" else ""

    def _editor_variable(self, name: str) -> str | None:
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
