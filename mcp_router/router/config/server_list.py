"""The server lists that users already have, and the servers that they allow here."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os.path import expanduser, realpath
from pathlib import Path
from typing import Any

from pydantic import Field
from pydantic.alias_generators import to_snake

from mcp_router.common.errors import InputError, located, quoted, unknown_name
from mcp_router.common.json_values import value_at
from mcp_router.common.text import inert
from mcp_router.common.validation import Names, Written, parse
from mcp_router.files import dialects, saved_lists
from mcp_router.files.config import CONFIG_VARIABLE, own_config
from mcp_router.files.dialects import DIALECTS, Dialect, dialect_of, keys_of_lists
from mcp_router.files.saved_lists import (
    SavedList,
    is_current,
    lists_in_force,
    project_folders,
    working_folder,
)
from mcp_router.router.config.denials import as_exclusions, deny_rules_in
from mcp_router.router.config.entry import inherited_by, is_turned_off, read_spec
from mcp_router.router.config.options import read_options
from mcp_router.router.config.spec import ServerSpec
from mcp_router.router.config.variables import Variables

logger = logging.getLogger("mcp_router.router")


class _Switches(Written):
    """What stands beside a list, and turns servers off by name."""

    allowed: Names = Field(default=(), alias="mcp.allowed")
    excluded: Names = Field(default=(), alias="mcp.excluded")
    disabled: Names = Field(default=(), alias="disabledMcpServers")


@dataclass(frozen=True)
class ServerList:
    """One list in a file. Claude Code's file has one for the user and one for each project."""

    file: Path
    key: tuple[str, ...]
    dialect: Dialect
    entries: Mapping[str, Any]
    project: str | None = None
    """The one project that it is for."""
    allowed: tuple[str, ...] = ()
    """If any servers are named here, the others are turned off."""
    excluded: tuple[str, ...] = ()
    exclude_tools: tuple[str, ...] = ()
    inherits: bool = False
    """Whether the list's own assistant started us, so that our environment is its servers'."""

    def turns_off(self, name: str) -> bool:
        """Whether it keeps a server of this name from running, in whichever list that is."""
        return name in self.excluded or (bool(self.allowed) and name not in self.allowed)

    def is_mcp(self, name: str) -> bool:
        """Whether the entry is an MCP server, and not a part of the assistant."""
        return value_at(self.entries[name], ["type"]) not in dialects.BUILT_IN_TYPES

    def is_off(self, name: str) -> bool:
        """Whether the entry itself says that it is turned off."""
        return is_turned_off(self.entries[name])

    def spec(self, name: str) -> ServerSpec:
        """The server of this name, as its own assistant would start it."""
        entry = self.entries[name]
        if isinstance(entry, ServerSpec):
            return entry
        around = None if self.inherits else _project_around(self.file)
        project = Path(self.project or around or working_folder())
        # A project's list, and an assistant's own, take paths from the project. Any other list
        # takes them from beside itself.
        from_project = self.project or self.inherits or _is_in_settings_folder(self.file)
        folder = project if from_project else self.file.parent
        variables = Variables(self.dialect.variables, folder, project)
        inherited = inherited_by(self.dialect) if self.inherits else {}
        spec = read_spec(name, entry, self.dialect, variables)
        return spec.model_copy(update={"inherited": inherited, "exclusions": self.exclude_tools})


def read_server_list(document: Any, file: Path) -> dict[str, ServerSpec]:
    """The servers that a file allows in the current project, with all its restrictions.

    A fault in one entry is that server's `problem`. Any other is an `InputError`.
    """
    exclusions = read_options(document, file).exclude_tools if isinstance(document, dict) else ()
    with located(file):
        saved = [from_saved(one) for one in lists_in_force(document)]
        written = lists_in(document, file, required=not _is_from_setup(document))
    lists = [*(one for one in written if is_current(one.project)), *saved]
    exclusions += tuple(pattern for one in lists for pattern in one.exclude_tools)
    exclusions += _denied_in_this_project(lists)
    specs = _servers([replace(one, exclude_tools=exclusions) for one in lists])
    return {name: spec for name, spec in specs.items() if not is_gateway_of(file, spec)}


def read_servers(entries: Mapping[str, Any], folder: Path) -> dict[str, ServerSpec]:
    """The servers of a mapping like `mcpServers`, whose relative paths start at `folder`."""
    _refuse_misplaced_exclusions(entries)
    dialect = DIALECTS["other"]
    return _servers([ServerList(folder / "servers", dialect.key, dialect, entries)])


def lists_in(document: Any, file: Path, *, required: bool = True) -> list[ServerList]:
    """Each list in an assistant's file, those for single projects last.

    Raises:
        InputError: A list is malformed, or one is `required` and there is none.
    """
    file = file.absolute()
    lists = [
        _list_at(document, file, key, dialect_of(file, key)) for key in keys_of_lists(document)
    ]
    names = [name for one in lists for name in one.entries]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"server {quoted(min(repeated))} is in two of the file's lists")
    projects = value_at(document, ["projects"])
    for project, settings in projects.items() if isinstance(projects, dict) else ():
        if isinstance(settings, dict) and {"mcpServers", "disabledMcpServers"} & settings.keys():
            key = ("projects", project, "mcpServers")
            lists.append(_list_at(document, file, key, DIALECTS["claude-code"], project))
    if required and not lists:
        keys = ", ".join(".".join(key) for key in dialects.KEYS)
        raise InputError(f"has no server list. Looked for {keys}")
    return lists


def from_saved(saved: SavedList) -> ServerList:
    """A list that `setup` has taken over."""
    if saved.assistant not in DIALECTS:
        raise InputError(f"assistant: {unknown_name(saved.assistant, DIALECTS)}")
    return ServerList(
        Path(saved.file),
        saved.key,
        DIALECTS[saved.assistant],
        saved.servers,
        saved.project,
        excluded=saved.exclude_servers,
        exclude_tools=saved.exclude_tools,
        inherits=saved.assistant != "other",
    )


def is_gateway_of(file: Path, spec: ServerSpec) -> bool:
    """Whether the server is a gateway over `file`. Listed there, it would start without end."""
    paths = [expanduser(arg.removeprefix("--config=")) for arg in spec.args if "\0" not in arg]
    is_ours = any(re.search("mcp[-_]router", word) for word in (spec.command, *spec.args))
    if is_ours and not any(arg.startswith("--config") for arg in spec.args):
        paths.append(spec.env.get(CONFIG_VARIABLE) or str(own_config()))
    return "gateway" in spec.args and realpath(file) in (
        realpath(Path(spec.cwd or "", path)) for path in paths
    )


def _denied_in_this_project(lists: list[ServerList]) -> tuple[str, ...]:
    """These are read at every start, since a project can come with its rules at any time."""
    names = {name for one in lists for name in one.dialect.deny_files}
    files = {folder / name for folder in (Path.cwd(), *project_folders()) for name in names}
    rules = [rule for file in sorted(files) for rule in deny_rules_in(file)]
    return tuple(as_exclusions(rules, [name for one in lists for name in one.entries]))


def _servers(lists: list[ServerList]) -> dict[str, ServerSpec]:
    """A later list's entry takes the place of an earlier one's, while restrictions add up."""
    specs = {}
    for name, home in {name: one for one in lists for name in one.entries}.items():
        if not home.is_mcp(name) or home.is_off(name) or any(one.turns_off(name) for one in lists):
            continue
        if _is_zed_extension(home.entries[name]):
            logger.warning("server %s is skipped: only Zed can start its extensions", quoted(name))
            continue
        specs[name] = spec = home.spec(name)
        if spec.ignored and not isinstance(home.entries[name], ServerSpec):
            keys = inert(", ".join(spec.ignored))
            logger.warning("server %s: the gateway does not honour %s", quoted(name), keys)
    return specs


def _list_at(
    document: Any, file: Path, key: tuple[str, ...], dialect: Dialect, project: str | None = None
) -> ServerList:
    entries = value_at(document, key)
    with located(".".join(key)):
        if not isinstance(entries, dict | None):
            raise InputError("should be an object, with an entry for each server's name")
        _refuse_misplaced_exclusions(entries or {})
    beside = value_at(document, key[:-1])
    gemini = [("mcp", "allowed"), ("mcp", "excluded")] if key == ("mcpServers",) else []
    written = {".".join(at): value_at(beside, at) for at in [("disabledMcpServers",), *gemini]}
    switches = parse(_Switches, {at: names for at, names in written.items() if names is not None})
    excluded = switches.excluded + switches.disabled
    return ServerList(file, key, dialect, entries or {}, project, switches.allowed, excluded)


def _refuse_misplaced_exclusions(entries: Mapping[str, Any]) -> None:
    for name, entry in entries.items():
        is_section = name == "tool-router" and not {"command", "url"} & {*_keys(entry)}
        if is_section or to_snake(str(name)) in ("exclude_tools", "disabled_tools"):
            raise InputError(
                f'{quoted(name)} is no server. Put exclude_tools in a "tool-router" section, '
                "at the top of the file"
            )


def _keys(entry: Any) -> list[str]:
    return list(entry) if isinstance(entry, Mapping) else []


def _is_zed_extension(entry: Any) -> bool:
    return "settings" in _keys(entry) and not {"command", "url"} & {*entry}


def _is_from_setup(document: Any) -> bool:
    return saved_lists.SECTION in _keys(document)


def _is_in_settings_folder(file: Path) -> bool:
    return file.parent.name in dialects.PROJECT_FOLDERS


def _project_around(file: Path) -> Path | None:
    """The project whose settings folder holds the file. The home folder is no project."""
    around = file.parent.parent
    is_home = realpath(around) == realpath(Path.home())
    return around if _is_in_settings_folder(file) and not is_home else None
