"""Codex."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.files.reader import read_document
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    Assistant,
    by_system,
    folder,
    output_of,
    program_data,
    suggestion_hook,
)
from mcp_router.servers.rules import (
    Effect,
    Rule,
    RuleFiles,
    hook_rules,
    mentions_in,
)

_HOOK_EFFECTS = {
    "PreToolUse": Effect.HOOK,
    "PermissionRequest": Effect.HOOK,
    "PostToolUse": Effect.WATCH,
}

_FEATURES_WITH_TOOLS = """
shell_tool unified_exec apps plugins hooks multi_agent view_image browser_use computer_use
image_generation js_repl code_mode memories goals tool_suggest
"""
# A model's entry in Codex's catalog brings these tools, whichever features are off.
_MODEL_WITHOUT_TOOLS: dict[str, Any] = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
    "supports_search_tool": False,
    "tool_mode": None,
}


class Codex(Assistant):
    name = "codex"
    key = ("mcp_servers",)
    file_patterns = ("*.toml",)
    project_files = (".codex/config.toml",)
    expansion = expansion_by_hand = variables.NONE
    passes_on = "(?:LANG|LC_ALL|TMPDIR|TZ|__CF_USER_TEXT_ENCODING)$"
    tool_name = "mcp__{server}__{tool}"
    defers_schemas = "wholly"
    spellings = {"timeout": "tool_timeout_sec"}
    # Not `required`, with which a gateway that cannot start would stop Codex from starting.
    entry = {"startup_timeout_sec": 30}
    # Or the first turn would not wait for it. The odd number tells undo that the line is ours.
    settings = {"mcp_optional_startup_grace_ms": 9_999}
    placeholder = ""
    variables_key = "env_vars"
    hook_advice = "Codex ignores a hook until you trust it: type /hooks in Codex, and review it."

    def files(self) -> list[Path]:
        return [_home() / "config.toml"]

    def oauth_defaults(self) -> dict[str, Any]:
        with suppress(InputError):
            settings = read_document(self.files()[0])
            port, url = (settings.get(f"mcp_oauth_callback_{key}") for key in ("port", "url"))
            return {"callback_port": port, "redirect_uri": url}
        return {}

    def names_in_rules(self, server: str, tool: str) -> Sequence[str]:
        name = self.own_name(server, tool)
        return name, name.replace("-", "_"), f"mcp__{server}__{tool}"

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        for file, document in files.read([system_folder()], "requirements.toml"):
            if document.get("mcp_servers") is not None:
                yield Rule(Effect.GATE, file, "everything", "mcp_servers")
        folders = [system_folder(), _home(), *(project / ".codex" for project in files.projects)]
        names = "config.toml", "managed_config.toml", "requirements.toml", "hooks.json"
        for file, document in files.read(folders, *names):
            yield from hook_rules(value_at(document, ["hooks"]), file, _HOOK_EFFECTS)
            yield from mentions_in(value_at(document, ["profiles"]), file)
        for file, document in files.read([_home()], "plugins/cache/*/*/*/hooks/hooks.json"):
            yield from hook_rules(value_at(document, ["hooks"]), file, _HOOK_EFFECTS)
        for file, profile in files.read([_home()], "*.config.toml"):
            yield from hook_rules(profile.get("hooks"), file, _HOOK_EFFECTS)
            yield from mentions_in(profile.get("mcp_servers"), file)
        for file, managed in files.read([system_folder()], "config.toml", "managed_config.toml"):
            yield from mentions_in(managed.get("mcp_servers"), file)

    def hook_file(self, project: str | None) -> Path | None:
        return (Path(project, ".codex") if project else _home()) / "hooks.json"

    def hooks(self, gateway: str) -> dict[str, dict[str, Any]]:
        return {"UserPromptSubmit": suggestion_hook(gateway)}

    def flags_for_no_tools(self, folder: str) -> list[str]:
        servers = _listed_servers(folder)
        if servers is None:
            raise InputError("`codex mcp list` failed, so its servers cannot be turned off")
        off = ", ".join(f"{json.dumps(server['name'])} = {{enabled = false}}" for server in servers)
        settings = [f"mcp_servers={{{off}}}", 'web_search="disabled"', "notify=[]"]
        settings += [f"features.{feature}=false" for feature in _FEATURES_WITH_TOOLS.split()]
        settings += ["tools.experimental_request_user_input.enabled=false"]
        settings += [f"model_catalog_json={_models_without_tools(folder)}"]
        flags = ["exec", "--skip-git-repo-check", "--ephemeral", "--sandbox", "read-only"]
        return [*flags, *(f"--config={setting}" for setting in settings), "-"]

    def why_shut_out(self, gateway: str, folder: str) -> str:
        for server in _listed_servers(folder) or ():
            if server["name"] == gateway and server.get("enabled") is False:
                reason = server.get("disabled_reason") or "its entry says so"
                return f"Codex turns the gateway off: {reason}"
        return ""


def _models_without_tools(folder: str) -> str:
    done = output_of(["codex", "debug", "models", "--bundled"], folder)
    with suppress(ValueError, LookupError, TypeError):
        if done and not done.returncode:
            models = [model | _MODEL_WITHOUT_TOOLS for model in json.loads(done.stdout)["models"]]
            file = Path(folder, "models.json")
            file.write_text(json.dumps({"models": models}), encoding="utf-8")
            return str(file)
    raise InputError("`codex debug models` failed, so its models' tools cannot be turned off")


def _listed_servers(folder: str) -> list[dict[str, Any]] | None:
    done = output_of(["codex", "mcp", "list", "--json"], folder)
    with suppress(ValueError, LookupError, TypeError):
        if done and not done.returncode:
            return [server for server in json.loads(done.stdout) if server["name"]]
    return None


def system_folder() -> Path:
    """Where an admin's settings are."""
    return by_system("/etc/codex", "/etc/codex", program_data() / "OpenAI/Codex")


def _home() -> Path:
    return folder("CODEX_HOME", Path.home() / ".codex")
