"""Claude Code: where it keeps its servers, and the policies that can forbid a server."""

import os
import plistlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.locks import folder_lock
from mcp_router.files.reader import parse_json
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    A_DAY,
    EVERY_NAME,
    MILLISECOND,
    Assistant,
    by_system,
    each_in,
    folder,
    list_at,
)
from mcp_router.servers.spec import ServerSpec
from mcp_router.servers.variables import Expansion

_SETTINGS = ("settings.json", "settings.local.json")
_EXTENSIONS = ("agents", "commands", "hooks", "plugins", "skills")
_ADMINS_LIST = "managed-mcp.json"


class ClaudeCode(Assistant):
    name = "claude-code"
    file_patterns = (".claude.json", ".mcp.json")
    project_files = (".mcp.json",)
    expansion = Expansion(variables.PLAIN, unset="kept")
    timeout_unit = MILLISECOND
    passes_on = EVERY_NAME
    has_tool_search = True
    # Without `alwaysLoad`, Claude Code's own tool search would defer the gateway's meta-tools.
    entry = {"type": "stdio", "alwaysLoad": True}
    placeholder = ""

    def files(self) -> list[Path]:
        return [folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        folders = [home(), *each_in(projects, ".claude")]
        own = each_in(folders, *_SETTINGS, *_EXTENSIONS)
        return [*own, managed_folder(), *self.policy_files(projects)]

    def skills_folder(self) -> Path | None:
        return home() / "skills"

    def locked(self, file: Path) -> AbstractContextManager[None]:
        if file.name != ".claude.json":
            return nullcontext()
        return folder_lock(file.with_name(f"{file.name}.lock"))

    def call_timeout(self) -> float:
        milliseconds = os.environ.get("MCP_TOOL_TIMEOUT", "")
        return int(milliseconds) * MILLISECOND if milliseconds.isdecimal() else A_DAY

    def oauth_defaults(self) -> dict[str, Any]:
        return {"callback_port": os.environ.get("MCP_OAUTH_CALLBACK_PORT") or None}

    def policy_files(self, projects: Sequence[Path]) -> list[Path]:
        drop_ins = managed_folder() / "managed-settings.d"
        return [
            *each_in([managed_folder()], "managed-settings.json", _ADMINS_LIST),
            drop_ins,  # a running gateway watches the folder itself, to notice a new file
            *sorted(drop_ins.glob("*.json")),
            *each_in([home()], "settings.json", "remote-settings.json"),
            *each_in(each_in(projects, ".claude"), *_SETTINGS),
        ]

    def policies(self, projects: Sequence[Path]) -> Iterator[tuple[Path, Any]]:
        yield from super().policies(projects)
        yield from _system_policies()

    def forbids(self, server: ServerSpec, list_file: Path, file: Path, policy: Any) -> bool:
        if file.name == _ADMINS_LIST:  # if the admin's list exists, Claude Code uses no other list
            return True
        is_shared = list_file.name == ".mcp.json"
        if is_shared and server.name in list_at(policy, "disabledMcpjsonServers"):
            return True
        if any(_matches_server(entry, server) for entry in list_at(policy, "deniedMcpServers")):
            return True
        if value_at(policy, ["allowedMcpServers"]) is None:
            return False
        allowed = list_at(policy, "allowedMcpServers")
        # If the allow-list has any URL, a remote server must match by URL, and its name is not
        # enough. The same goes for commands and local servers.
        identity = "serverUrl" if server.url else "serverCommand"
        by_identity = [entry for entry in allowed if value_at(entry, [identity])]
        return not any(_matches_server(entry, server) for entry in by_identity or allowed)


def home() -> Path:
    """Where the user's settings are."""
    return folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def managed_folder() -> Path:
    """Where an admin's settings are."""
    mac = "/Library/Application Support/ClaudeCode"
    return by_system("/etc/claude-code", mac, "C:/Program Files/ClaudeCode")


def _matches_server(entry: Any, server: ServerSpec) -> bool:
    if name := value_at(entry, ["serverName"]):
        return bool(name == server.name)
    if words := value_at(entry, ["serverCommand"]):
        return bool(words == [server.command, *server.args])
    if pattern := value_at(entry, ["serverUrl"]):
        return bool(server.url) and fnmatch(server.url.lower(), str(pattern).lower())
    raise InputError("a server should be given by serverName, serverCommand or serverUrl")


def _system_policies() -> list[tuple[Path, Any]]:
    """What an admin has put in macOS's managed preferences or in Windows's registry."""
    policies: list[tuple[Path, Any]] = []
    if sys.platform == "darwin":
        for file in Path("/Library/Managed Preferences").rglob("com.anthropic.claudecode.plist"):
            try:
                policies.append((file, plistlib.loads(file.read_bytes())))
            except Exception:  # plistlib's three parsers each fail in their own way
                raise InputError(f"{file}: is not a valid property list") from None
    if sys.platform == "win32":
        import winreg

        key = r"SOFTWARE\Policies\ClaudeCode"
        for hive in ("HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER"):
            with suppress(FileNotFoundError), winreg.OpenKey(getattr(winreg, hive), key) as policy:
                settings = parse_json(winreg.QueryValueEx(policy, "Settings")[0])
                policies.append((Path(hive, key), settings))
    return policies
