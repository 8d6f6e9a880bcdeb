"""Finding the server lists in an assistant's file, and turning their entries into specs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path
from typing import Any

from pydantic import Field
from pydantic.alias_generators import to_snake

from mcp_router.common.errors import InputError, located, quoted, unknown_name
from mcp_router.common.json_values import value_at
from mcp_router.common.validation import Names, Written, parse
from mcp_router.files.config import LISTS_SECTION
from mcp_router.servers import entry_keys
from mcp_router.servers.assistants import ASSISTANTS, OTHER, Assistant, assistant_of
from mcp_router.servers.entry import inherited_by, is_turned_off, network_settings, read_spec
from mcp_router.servers.saved_lists import LIST_VARIABLE, SavedList, working_folder
from mcp_router.servers.spec import OAuth, ServerSpec
from mcp_router.servers.variables import Variables

_KEYS = tuple(dict.fromkeys(assistant.key for assistant in (OTHER, *ASSISTANTS.values())))
# A list in one of these folders belongs to the project around it.
_PROJECT_FOLDERS = {
    Path(name).parent.name for assistant in ASSISTANTS.values() for name in assistant.project_files
} - {""}
_CLAUDE_SWITCHES = ("disabledMcpServers", "disabledMcpjsonServers")
_GEMINI_SWITCHES = ("mcp.allowed", "mcp.excluded")


class _Switches(Written):
    """The settings next to a server list that turn servers off by name."""

    allowed: Names = Field(default=(), alias="mcp.allowed")
    excluded: Names = Field(default=(), alias="mcp.excluded")
    disabled: Names = Field(default=(), alias="disabledMcpServers")
    rejected: Names = Field(default=(), alias="disabledMcpjsonServers")


@dataclass(frozen=True)
class ServerList:
    """One server list in a file. Claude Code's file has a user's list, and a list per project."""

    file: Path
    key: tuple[str, ...]
    assistant: Assistant
    entries: Mapping[str, Any]
    project: str | None = None
    """The project that the list is for, or None if it is for every project."""
    allowed: tuple[str, ...] = ()
    """If any servers are named here, the others are turned off."""
    excluded: tuple[str, ...] = ()
    exclude_tools: tuple[str, ...] = ()
    is_moved: bool = False
    """Whether `setup` has moved the list behind the gateway.

    The assistant then starts the gateway, so we have the environment that it gave the servers.
    """

    def turns_off(self, name: str) -> bool:
        """Whether this list turns off the server of this name, even a server from another list."""
        return name in self.excluded or (bool(self.allowed) and name not in self.allowed)

    def is_mcp(self, name: str) -> bool:
        """Whether the entry is an MCP server, and not a part of the assistant."""
        return value_at(self.entries[name], ["type"]) not in entry_keys.BUILT_IN_TYPES

    def is_extension(self, name: str) -> bool:
        """Whether the entry only has settings for one of Zed's extensions."""
        entry = self.entries[name]
        return isinstance(entry, Mapping) and "settings" in entry and not _has_command_or_url(entry)

    def is_off(self, name: str) -> bool:
        """Whether the entry itself says that it is turned off."""
        return is_turned_off(self.entries[name])

    def spec(self, name: str) -> ServerSpec:
        """The server of this name, as its own assistant would start it."""
        entry = self.entries[name]
        around = None if self.is_moved else _project_around(self.file)
        project = Path(self.project or around or working_folder())
        # Relative paths start at the project for a project's list, a moved list, or a list in a
        # settings folder such as `.vscode`. For any other list, they start at the file's folder.
        from_project = self.project or self.is_moved or _is_in_settings_folder(self.file)
        folder = project if from_project else self.file.parent
        expansion = self.assistant.expansion if self.is_moved else self.assistant.expansion_by_hand
        spec = read_spec(name, entry, self.assistant, Variables(expansion, folder, project))
        changes: dict[str, Any] = {"exclusions": self.exclude_tools}
        changes["inherited"] = network_settings()
        if self.is_moved:
            changes["inherited"] |= inherited_by(self.assistant)
        if spec.url and not (spec.oauth.callback_port or spec.oauth.redirect_uri):
            with suppress(InputError):  # the assistant could not use an invalid default either
                defaults = self.assistant.oauth_defaults()
                changes["oauth"] = parse(OAuth, dict(spec.oauth) | defaults)
        return spec.model_copy(update=changes)

    def gateways(self) -> list[str]:
        """The names of the gateway entries that `setup` wrote."""
        return [name for name, entry in self.entries.items() if gateway_variables(entry)]


def gateway_variables(entry: Any) -> Mapping[str, Any]:
    """The `env` of an entry that setup wrote or printed, or nothing for any other entry."""
    for key in entry_keys.SPELLINGS["env"]:
        env = value_at(entry, key.split("."))
        if value_at(env, [LIST_VARIABLE]):
            return dict(env)
    return {}


def lists_servers(document: Any) -> bool:
    """Whether a file has servers in it: the user's, a project's, or those that setup saved."""
    others = (value_at(document, [key]) for key in ("projects", LISTS_SECTION))
    return bool(_keys_of_lists(document)) or any(others)


def lists_in(document: Any, file: Path, *, required: bool = True) -> list[ServerList]:
    """Every server list in an assistant's file. The lists of single projects come last.

    Raises:
        InputError: A list is malformed, or `required` is true and the file has no list.
    """
    file = file.absolute()
    lists = [
        _list_at(document, file, key, assistant_of(file, key)) for key in _keys_of_lists(document)
    ]
    names = [name for one in lists for name in one.entries]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"server {quoted(min(repeated))} is in two of the file's lists")
    projects = value_at(document, ["projects"])
    if not isinstance(projects, dict):
        projects = {}
    for project, settings in projects.items():
        if isinstance(settings, dict) and {"mcpServers", *_CLAUDE_SWITCHES} & settings.keys():
            key = ("projects", project, "mcpServers")
            lists.append(_list_at(document, file, key, ASSISTANTS["claude-code"], project))
    if required and not lists:
        keys = ", ".join(".".join(key) for key in _KEYS)
        raise InputError(f"has no server list. Looked for {keys}")
    return lists


def from_saved(saved: SavedList) -> ServerList:
    """Convert a list that `setup` has saved to a `ServerList`."""
    if saved.assistant not in ASSISTANTS:
        raise InputError(f"assistant: {unknown_name(saved.assistant, ASSISTANTS)}")
    return ServerList(
        Path(saved.file),
        saved.key,
        ASSISTANTS[saved.assistant],
        saved.servers,
        saved.project,
        excluded=saved.exclude_servers,
        exclude_tools=saved.exclude_tools,
        is_moved=saved.assistant != OTHER.name,
    )


def _keys_of_lists(document: Any) -> list[tuple[str, ...]]:
    keys: list[tuple[str, ...]] = []
    for key in _KEYS:
        found = value_at(document, key)
        if key in (("mcp",), ("extensions",)):  # Gemini CLI uses these keys for settings
            entries = found.values() if isinstance(found, dict) else ()
            if any(isinstance(value_at(entry, ["type"]), str) for entry in entries):
                keys.append(key)
        elif found is not None:
            keys.append(key)
    return keys


def _list_at(
    document: Any,
    file: Path,
    key: tuple[str, ...],
    assistant: Assistant,
    project: str | None = None,
) -> ServerList:
    entries = value_at(document, key)
    with located(".".join(key)):
        if not isinstance(entries, dict | None):
            raise InputError("should be an object, with an entry for each server's name")
        refuse_misplaced_exclusions(entries or {})
    beside = value_at(document, key[:-1])
    names = _CLAUDE_SWITCHES + (_GEMINI_SWITCHES if key == ("mcpServers",) else ())
    written = {name: value_at(beside, name.split(".")) for name in names}
    switches = parse(_Switches, {at: value for at, value in written.items() if value is not None})
    excluded = switches.excluded + switches.disabled + switches.rejected
    return ServerList(file, key, assistant, entries or {}, project, switches.allowed, excluded)


def refuse_misplaced_exclusions(entries: Mapping[str, Any]) -> None:
    """Raise an `InputError` for a restriction written among the servers, where it has no effect."""
    for name, entry in entries.items():
        is_section = name == "tool-router" and not _has_command_or_url(entry)
        if is_section or to_snake(str(name)) in ("exclude_tools", "disabled_tools"):
            raise InputError(
                f'{quoted(name)} is no server. Put exclude_tools in a "tool-router" section, '
                "at the top of the file"
            )


def _has_command_or_url(entry: Any) -> bool:
    keys = [
        key.partition(".")[0] for field in ("command", "url") for key in entry_keys.SPELLINGS[field]
    ]
    return isinstance(entry, Mapping) and any(key in entry for key in keys)


def _is_in_settings_folder(file: Path) -> bool:
    return file.parent.name in _PROJECT_FOLDERS


def _project_around(file: Path) -> Path | None:
    """The project whose settings folder holds the file. The home folder is no project."""
    around = file.parent.parent
    is_home = realpath(around) == realpath(Path.home())
    return around if _is_in_settings_folder(file) and not is_home else None
