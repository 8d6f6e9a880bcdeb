"""Gemini CLI: where it keeps its servers, and the settings that can forbid a server."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    MILLISECOND,
    Assistant,
    by_system,
    each_in,
    folder,
    list_at,
    program_data,
)
from mcp_router.servers.spec import ServerSpec
from mcp_router.servers.variables import Expansion

_EXTENSIONS = ("agents", "commands", "extensions", "hooks", "policies", "skills")
_SWITCHES = "mcp-server-enablement.json"


class Gemini(Assistant):
    name = "gemini"
    file_patterns = project_files = (".gemini/settings.json",)
    expansion = Expansion(f"{variables.PLAIN}|{variables.BARE}", unset="kept")
    expansion_by_hand = variables.LENIENT._replace(anywhere=variables.LENIENT.in_env)
    timeout_unit = MILLISECOND
    timeout_covers_start = True
    passes_on = "(?i)(?!.*(?:token|secret|passw|key|auth|cred|private|cert))"

    def files(self) -> list[Path]:
        return [_home() / "settings.json"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        paths = each_in([_home(), *each_in(projects, ".gemini")], *_EXTENSIONS)
        paths += each_in([_system_folder(), _admins_settings().parent], "policies")
        for file, settings in self.policies(projects):
            paths.append(file)
            for key in ("policyPaths", "adminPolicyPaths"):
                paths += [Path(str(path)).expanduser() for path in list_at(settings, key)]
        return paths

    def call_timeout(self) -> float:
        return 600

    def policy_files(self, projects: Sequence[Path]) -> list[Path]:
        return [
            _admins_settings(),
            folder("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", _system_folder() / "system-defaults.json"),
            *each_in([_home()], "settings.json", _SWITCHES),
            *each_in(projects, *self.project_files),
        ]

    def forbids(self, server: ServerSpec, list_file: Path, file: Path, policy: Any) -> bool:
        name = server.name.lower()
        if file.name == _SWITCHES:
            return value_at(policy, [name, "enabled"]) is False
        if value_at(policy, ["admin", "mcp", "enabled"]) is False:
            return True
        if name in (str(excluded).lower() for excluded in list_at(policy, "mcp", "excluded")):
            return True
        allowed = list_at(policy, "mcp", "allowed")
        return bool(allowed) and server.name not in allowed


def _home() -> Path:
    return folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def _system_folder() -> Path:
    mac = "/Library/Application Support/GeminiCli"
    return by_system("/etc/gemini-cli", mac, program_data() / "gemini-cli")


def _admins_settings() -> Path:
    return folder("GEMINI_CLI_SYSTEM_SETTINGS_PATH", _system_folder() / "settings.json")
