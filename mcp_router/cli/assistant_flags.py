"""The flags with which Claude Code or Codex answers one prompt, and can do nothing else."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError

_COMMAND_SECONDS = 60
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


def _claude_flags(folder: str) -> list[str]:
    return [
        *("--print", "--no-session-persistence", "--disable-slash-commands"),
        *("--tools", "", "--strict-mcp-config", "--settings", '{"disableAllHooks": true}'),
    ]


def _codex_flags(folder: str) -> list[str]:
    servers = _ask_codex(["mcp", "list", "--json"], folder)
    off = ", ".join(f"{json.dumps(server['name'])} = {{enabled = false}}" for server in servers)
    bundled = _ask_codex(["debug", "models", "--bundled"], folder)["models"]
    models = Path(folder, "models.json")
    models.write_text(json.dumps({"models": [each | _MODEL_WITHOUT_TOOLS for each in bundled]}))
    settings = [f"mcp_servers={{{off}}}", 'web_search="disabled"', "notify=[]"]
    settings += [f"features.{feature}=false" for feature in _FEATURES_WITH_TOOLS.split()]
    settings += ["tools.experimental_request_user_input.enabled=false"]
    settings += [f"model_catalog_json={models}"]
    flags = ["exec", "--skip-git-repo-check", "--ephemeral", "--sandbox", "read-only"]
    return [*flags, *(f"--config={setting}" for setting in settings), "-"]


def _ask_codex(words: list[str], folder: str) -> Any:
    command = [shutil.which("codex") or "codex", *words]
    try:
        options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        printed = subprocess.check_output(command, cwd=folder, timeout=_COMMAND_SECONDS, **options)
        return json.loads(printed)
    except (OSError, ValueError, subprocess.SubprocessError):
        failed = f"codex {' '.join(words[:2])}"
        raise InputError(f"`{failed}` failed, so its tools cannot be turned off") from None


FLAGS_FOR_NO_TOOLS = {"claude": _claude_flags, "codex": _codex_flags}
