"""Codex: where it keeps its servers, and the admin's requirements that can forbid a server."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.reader import read_document
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import Assistant, by_system, each_in, folder, program_data
from mcp_router.servers.spec import ServerSpec

_EXTENSIONS = ("hooks.json", "agents", "hooks", "plugins", "prompts", "rules", "skills")


class Codex(Assistant):
    name = "codex"
    key = ("mcp_servers",)
    file_patterns = ("*.toml",)
    project_files = (".codex/config.toml",)
    expansion = expansion_by_hand = variables.NONE
    passes_on = "(?:LANG|LC_ALL|TMPDIR|TZ|__CF_USER_TEXT_ENCODING)$"
    has_tool_search = True
    spellings = {"timeout": "tool_timeout_sec"}
    # The entry omits `required`, because a broken gateway would then stop Codex from starting.
    entry = {"startup_timeout_sec": 30}
    placeholder = ""
    variables_key = "env_vars"

    def files(self) -> list[Path]:
        return [home() / "config.toml"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        return [
            system_folder(),
            *sorted(home().glob("*.toml")),
            *each_in([home()], *_EXTENSIONS),
            *each_in([Path.home(), *projects], ".agents/skills"),
            *each_in(each_in(projects, ".codex"), "config.toml", *_EXTENSIONS),
        ]

    def oauth_defaults(self) -> dict[str, Any]:
        with suppress(InputError):
            settings = read_document(self.files()[0])
            port, url = (settings.get(f"mcp_oauth_callback_{key}") for key in ("port", "url"))
            return {"callback_port": port, "redirect_uri": url}
        return {}

    def policy_files(self, projects: Sequence[Path]) -> list[Path]:
        return [system_folder() / "requirements.toml"]

    def forbids(self, server: ServerSpec, list_file: Path, file: Path, policy: Any) -> bool:
        allowed = value_at(policy, ["mcp_servers"])
        if allowed is None:
            return False
        identity = {"url": server.url} if server.url else {"command": server.command}
        return bool(value_at(allowed, [server.name, "identity"]) != identity)


def home() -> Path:
    """Where the user's settings are."""
    return folder("CODEX_HOME", Path.home() / ".codex")


def system_folder() -> Path:
    """Where an admin's settings are."""
    return by_system("/etc/codex", "/etc/codex", program_data() / "OpenAI/Codex")
