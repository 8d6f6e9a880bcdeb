"""What we need to know of an assistant. The defaults are for a list that could be anyone's."""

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
    """One assistant: its paths, its list's dialect, and whether it lets a whole server run.

    Its rules about single tools are its own business, and nothing here reads them.
    """

    name = "other"

    # Its server list.
    key: tuple[str, ...] = ("mcpServers",)
    """Where in a file the servers are."""
    file_patterns: tuple[str, ...] = ()
    """How the paths of its files end, where other assistants use the same key."""
    project_files: tuple[str, ...] = ()
    """Where a project's list may be, from the project's folder."""

    # What an entry means to it.
    expansion: Expansion = LENIENT
    """The variables that it expands. A server that setup has moved gets the same."""
    expansion_by_hand: Expansion = LENIENT
    """The variables that we expand when its list is given to a command directly."""
    timeout_unit: float | None = None
    """The seconds in one unit of `timeout`. None where only the number's size can tell."""
    timeout_covers_start = False
    untyped_url: Literal["http", "sse"] = "http"
    falls_back_to_sse = False
    """Whether it tries SSE even where the entry says `http`."""
    passes_on = NO_NAME
    """A pattern for the names of the variables that its servers inherit."""

    # What it can do.
    has_tool_search = False
    """Whether it holds definitions back until its model searches for them."""
    speaks_chat_completions = False
    """Whether it can be given the base URL of a Chat Completions API, and so the proxy's."""
    shows_apps = False
    """Whether it can show a tool's user interface."""
    hides_switches = False
    """Whether a server or tool can be turned off in its window, with no trace in its files."""
    needs_open_project = False
    """Whether an entry that uses `${workspaceFolder}` fails while no folder is open."""

    # How it wants the gateway's entry.
    spellings: Mapping[str, str] = {}
    """Its keys for `command`, `args`, `env` and `timeout`, where they differ."""
    entry: Mapping[str, Any] = {}
    """What else the entry needs."""
    placeholder = "${{{}}}"
    """How `env` takes a variable from the assistant's environment, if that is needed."""
    variables_key = ""
    """The key that lists such variables instead."""
    project_placeholder = ""
    """How `env` takes the open project's folder."""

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
        """The seconds that it allows a call unless the entry says, or 0 if we allow as long."""
        return 0

    def oauth_defaults(self) -> dict[str, Any]:
        """The `oauth` fields that it gives an entry which has no redirect of its own."""
        return {}

    def policy_files(self, projects: Sequence[Path]) -> list[Path]:
        """The files, besides its lists, that can turn a whole server off. None need exist."""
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
            InputError: A policy cannot be read, so nobody can say what it permits.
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
    """Each of these names in each of these folders."""
    return [folder / name for folder in folders for name in names]


def folder(variable: str, default: Path) -> Path:
    """The folder that a variable names, or else the default."""
    return Path(os.environ.get(variable) or default).absolute()


def by_system(linux: Path | str, mac: Path | str, windows: Path | str) -> Path:
    """The path for this operating system."""
    return Path({"darwin": mac, "win32": windows}.get(sys.platform, linux))


def xdg_config() -> Path:
    """Where programs that follow XDG keep their settings."""
    return folder("XDG_CONFIG_HOME", Path.home() / ".config")


def roaming() -> Path:
    """Windows's folder of settings."""
    return folder("APPDATA", Path.home() / "AppData/Roaming")


def local() -> Path:
    """Windows's folder of what stays on one machine."""
    return folder("LOCALAPPDATA", Path.home() / "AppData/Local")


def program_data() -> Path:
    """Windows's folder of what an admin has set."""
    return folder("PROGRAMDATA", Path("C:/ProgramData"))


def app_settings() -> Path:
    """Where desktop apps keep their settings."""
    return by_system(xdg_config(), Path.home() / "Library/Application Support", roaming())
