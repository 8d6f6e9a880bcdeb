"""The base class that describes an assistant, and helpers for finding an assistant's folders."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal

from mcp_router.common.errors import InputError, located
from mcp_router.common.json_values import value_at
from mcp_router.files.reader import read_document
from mcp_router.files.storage import has_content
from mcp_router.servers.spec import ServerSpec
from mcp_router.servers.variables import LENIENT, Expansion

MILLISECOND = 0.001
A_DAY = 86_400
EVERY_NAME, NO_NAME = "", "(?!)"


class Assistant:
    """One assistant: its paths, its server list's dialect, and its policies on whole servers.

    The defaults suit a list from an unknown assistant. An assistant's rules about single tools are
    not read here.
    """

    name = "other"

    # Where the assistant keeps its server list.
    key: tuple[str, ...] = ("mcpServers",)
    """Where in a file the servers are."""
    file_patterns: tuple[str, ...] = ()
    """Patterns for the ends of its files' paths, to tell apart assistants with the same `key`."""
    project_files: tuple[str, ...] = ()
    """Where a project's list may be, relative to the project's folder."""

    # How the assistant reads an entry.
    expansion: Expansion = LENIENT
    """The variables that the assistant expands. We expand the same for a moved server."""
    expansion_by_hand: Expansion = LENIENT
    """The variables that we expand when its list is given to a command directly."""
    timeout_unit: float | None = None
    """The seconds in one unit of `timeout`, or None to guess the unit from the number's size."""
    timeout_covers_start = False
    """Whether an entry's `timeout` limits the server's start as well as its calls."""
    untyped_url: Literal["http", "sse"] = "http"
    """The transport for an entry that has a URL but no type."""
    falls_back_to_sse = False
    """Whether it tries SSE even where the entry says `http`."""
    passes_on = NO_NAME
    """A pattern for the names of the variables that its servers inherit."""

    # What the assistant can do.
    has_tool_search = False
    """Whether the assistant defers tool definitions until its model searches for them."""
    speaks_chat_completions = False
    """Whether the assistant accepts a Chat Completions base URL, and so can use the proxy."""
    shows_apps = False
    """Whether it can show a tool's user interface."""
    hides_switches = False
    """Whether a server or tool can be turned off in its window, with no trace in its files."""
    needs_open_project = False
    """Whether an entry that uses `${workspaceFolder}` fails while no folder is open."""

    # How the gateway's entry must be written for the assistant.
    spellings: Mapping[str, str] = {}
    """Its keys for `command`, `args`, `env` and `timeout`, where they differ."""
    entry: Mapping[str, Any] = {}
    """Further keys and values that the gateway's entry needs."""
    placeholder = "${{{}}}"
    """A format for an `env` value that copies the assistant's variable, or empty if unused."""
    variables_key = ""
    """The entry's key that lists the variables to pass on, if the assistant has such a key."""
    project_placeholder = ""
    """The `env` value that the assistant expands to the open project's folder."""

    def files(self) -> list[Path]:
        """Where the user's own list may be."""
        return []

    def owns(self, file: Path) -> bool:
        """Whether the assistant itself reads its servers from this file."""
        real = Path(os.path.realpath(file))
        if str(real) in map(os.path.realpath, self.files()):
            return True
        return any(real.match(name) or file.absolute().match(name) for name in self.project_files)

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        """The files and folders of its settings, policies, hooks, agents, skills and commands."""
        return []

    def skills_folder(self) -> Path | None:
        """The folder in which a skill becomes a slash command."""
        return None

    def locked(self, file: Path) -> AbstractContextManager[None]:
        """Keep the assistant from rewriting one of its files, if it has a lock for that."""
        return nullcontext()

    def call_timeout(self) -> float:
        """The assistant's default call timeout in seconds, or 0 if our default is as long."""
        return 0

    def oauth_defaults(self) -> dict[str, Any]:
        """The assistant's default `oauth` fields, for an entry that sets no redirect itself."""
        return {}

    def policy_files(self, projects: Sequence[Path]) -> list[Path]:
        """The files, besides the lists, that can turn a whole server off. They need not exist."""
        return []

    def policies(self, projects: Sequence[Path]) -> Iterator[tuple[Path, Any]]:
        """Each policy file that exists, with its document."""
        for file in filter(has_content, self.policy_files(projects)):
            yield file, read_document(file)

    def forbids(self, server: ServerSpec, list_file: Path, file: Path, policy: Any) -> bool:
        """Whether the policy in `file` keeps a server of `list_file` from running."""
        return False

    def turned_off_by(
        self, server: ServerSpec, list_file: Path, projects: Sequence[Path]
    ) -> Path | None:
        """The policy file that keeps a server from running in these projects, if any does.

        Raises:
            InputError: A policy cannot be read, so it is unknown whether the server may run.
        """
        for file, policy in self.policies(projects):
            with located(file):
                if self.forbids(server, list_file, file, policy):
                    return file
        return None


def list_at(policy: Any, *key: str) -> list[Any]:
    """The list at a key of a policy, or an empty one. Any other value is an `InputError`."""
    found = value_at(policy, key)
    if not isinstance(found, list | None):
        raise InputError(f"{'.'.join(key)} should be a list")
    return found or []


def each_in(folders: Sequence[Path], *names: str) -> list[Path]:
    """The path of each name in each folder."""
    return [folder / name for folder in folders for name in names]


def folder(variable: str, default: Path) -> Path:
    """The folder that an environment variable names, or else the default."""
    return Path(os.environ.get(variable) or default).absolute()


def by_system(linux: Path | str, mac: Path | str, windows: Path | str) -> Path:
    """The path for this operating system."""
    return Path({"darwin": mac, "win32": windows}.get(sys.platform, linux))


def xdg_config() -> Path:
    """Where programs that follow XDG keep their settings."""
    return folder("XDG_CONFIG_HOME", Path.home() / ".config")


def roaming() -> Path:
    """Windows's folder for a user's settings."""
    return folder("APPDATA", Path.home() / "AppData/Roaming")


def local() -> Path:
    """Windows's folder for a user's data that stays on one machine."""
    return folder("LOCALAPPDATA", Path.home() / "AppData/Local")


def program_data() -> Path:
    """Windows's folder for machine-wide settings."""
    return folder("PROGRAMDATA", Path("C:/ProgramData"))


def app_settings() -> Path:
    """Where desktop apps keep their settings."""
    return by_system(xdg_config(), Path.home() / "Library/Application Support", roaming())
