"""What we need to know of an assistant. The defaults are for a list that could be anyone's."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from mcp_router.common.names import SUGGEST
from mcp_router.servers.rules import Rule, RuleFiles, plain
from mcp_router.servers.variables import LENIENT, Expansion

MILLISECOND = 0.001
A_DAY = 86_400
EVERY_NAME, NO_NAME = "", "(?!)"
_COMMAND_SECONDS = 60


class Assistant:
    """One assistant: how it writes a server list, where it keeps it, and what rules it has."""

    name = "other"

    # Its server list.
    key: tuple[str, ...] = ("mcpServers",)
    """Where in a file the servers are."""
    file_patterns: tuple[str, ...] = ()
    """How the paths of its files end, where others use the same key."""
    project_files: tuple[str, ...] = ()
    """Where a project's list may be, from the project's folder."""

    # What an entry means to it.
    expansion: Expansion = LENIENT
    """The variables that it expands, and so those of a server that setup has moved."""
    expansion_by_hand: Expansion = LENIENT
    """Those of a list that is given to a command directly."""
    timeout_unit: float | None = None
    """The seconds in one unit of `timeout`. None where only the number's size can tell."""
    timeout_covers_start = False
    untyped_url: Literal["http", "sse"] = "http"
    falls_back_to_sse = False
    """Whether it tries SSE even where the entry says `http`."""
    passes_on = NO_NAME
    """A pattern for the names of the variables that its servers inherit."""

    # What it does with a server.
    tool_name = "mcp_{server}_{tool}"
    """What it calls a tool, for a model and in a rule."""
    defers_schemas: Literal["no", "but_names", "wholly"] = "no"
    """Whether it has a tool search of its own, and what a model is shown before that."""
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
    settings: Mapping[str, Any] = {}
    """What the top of the file needs beside it. Setup adds these only where they are not set."""
    placeholder = "${{{}}}"
    """How `env` takes a variable from the assistant's environment, if that is needed."""
    variables_key = ""
    """The key that lists such variables instead."""
    project_placeholder = ""
    """How `env` takes the open project's folder."""
    hook_advice = ""
    """What the user must do before a hook runs."""

    def files(self) -> list[Path]:
        """Where the user's own list may be."""
        return []

    def call_timeout(self) -> float:
        """The seconds that it allows a call unless the entry says, or 0 if we allow as long."""
        return 0

    def oauth_defaults(self) -> dict[str, Any]:
        """The `oauth` fields that it gives an entry which has no redirect of its own."""
        return {}

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        """Its rules about servers and tools. A file that cannot be read is an `InputError`."""
        return iter(())

    def names_in_rules(self, server: str, tool: str) -> Sequence[str]:
        """Every name that its rules may have for a tool."""
        return self.own_name(server, tool), f"{server}__{tool}", tool

    def own_name(self, server: str, tool: str) -> str:
        """What it calls a tool of a server that it runs itself."""
        return self.tool_name.format(server=plain(server), tool=plain(tool))

    def mentions(self, text: str, server: str, tool: str) -> bool:
        """Whether a text among its rules names the tool, or its server."""
        return text in (tool or None, plain(tool) or None) or has_word(text, server, plain(server))

    def hook_file(self, project: str | None) -> Path | None:
        """The file for the hooks of a gateway that serves everywhere, or in one project."""
        return None

    def hooks(self, gateway: str) -> dict[str, dict[str, Any]]:
        """By event, the matcher and hook that setup installs."""
        return {}

    def skills_folder(self) -> Path | None:
        """The folder in which a skill becomes a slash command."""
        return None

    def flags_for_no_tools(self, folder: str) -> list[str]:
        """How its program answers one prompt from stdin, with every tool and server turned off."""
        raise NotImplementedError

    def why_shut_out(self, gateway: str, folder: str) -> str:
        """Why it will not run the gateway in a folder, if it has a command that says so."""
        return ""


def output_of(command: Sequence[str], cwd: str) -> subprocess.CompletedProcess[str] | None:
    """Run an assistant's own command. None means that it is not installed, or did not answer."""
    program = shutil.which(command[0])
    if program is None:
        return None
    try:
        return subprocess.run(
            [program, *command[1:]],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None


def suggestion_hook(gateway: str) -> dict[str, Any]:
    """The hook that has the gateway read each prompt."""
    return {"hooks": [mcp_hook(gateway, SUGGEST, ["prompt", "session_id", "transcript_path"])]}


def mcp_hook(gateway: str, tool: str, fields: Sequence[str]) -> dict[str, Any]:
    """A hook that calls a tool of the running gateway, so that no process starts."""
    given = {name: f"${{{name}}}" for name in fields}  # the assistant fills these in
    return {"type": "mcp_tool", "server": gateway, "tool": tool, "input": given, "timeout": 10}


def has_word(text: str, *words: str) -> bool:
    """Whether any of the words stands in the text, and not inside a longer one."""
    alternatives = "|".join(map(re.escape, words))
    return bool(re.search(rf"(?i)(?<![a-z0-9])(?:{alternatives})(?![a-z0-9])", text))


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
