"""The flags that make Claude Code or Codex answer one prompt without using any tool.

The flags also leave out the user's memory files, the user's skills and the long system prompt, as
far as that is possible without breaking the user's login.
"""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError
from mcp_router.core.profile import tokens_in

_COMMAND_SECONDS = 60
_SYSTEM_PROMPT = "Answer as the message asks."
# Measured: Claude Code still describes its environment, and Codex sends the system prompt twice.
_CLAUDE_ADDED_TOKENS = 320
_CODEX_ADDED_TOKENS = 14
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
_SETTINGS_FOR_NO_CONTEXT = (
    'developer_instructions=""',
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "include_apps_instructions=false",
    "include_collaboration_mode_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
)


class Confinement(NamedTuple):
    """The flags to run an assistant with, and what the assistant still adds to each prompt."""

    flags: list[str]
    added_tokens: int
    memory_file: Path | None = None
    """A file of the user's that the assistant always sends. `added_tokens` includes its tokens."""


def _confine_claude(program: str, folder: str) -> Confinement:
    # `--bare` would leave out as much as `--safe-mode`, but it ignores a subscription's login.
    flags = ["--print", "--safe-mode", "--system-prompt", _SYSTEM_PROMPT]
    flags += ["--no-session-persistence", "--disable-slash-commands"]
    flags += ["--tools", "", "--strict-mcp-config", "--settings", '{"disableAllHooks": true}']
    return Confinement(flags, _CLAUDE_ADDED_TOKENS)


def _confine_codex(program: str, folder: str) -> Confinement:
    instructions = Path(folder, "instructions.md")
    instructions.write_text(_SYSTEM_PROMPT)
    settings = _codex_settings_for_no_tools(program, folder)
    settings += [f"model_instructions_file={instructions}", *_SETTINGS_FOR_NO_CONTEXT]
    flags = ["exec", "--skip-git-repo-check", "--ephemeral", "--sandbox", "read-only"]
    flags += [*(f"--config={setting}" for setting in settings), "-"]
    memory_file, memory = _codex_memory()
    return Confinement(flags, _CODEX_ADDED_TOKENS + tokens_in(memory), memory_file)


def _codex_settings_for_no_tools(program: str, folder: str) -> list[str]:
    servers = _ask_codex(program, ["mcp", "list", "--json"], folder)
    off = ", ".join(f"{json.dumps(server['name'])} = {{enabled = false}}" for server in servers)
    bundled = _ask_codex(program, ["debug", "models", "--bundled"], folder)["models"]
    models = Path(folder, "models.json")
    models.write_text(json.dumps({"models": [each | _MODEL_WITHOUT_TOOLS for each in bundled]}))
    settings = [f"mcp_servers={{{off}}}", 'web_search="disabled"', "notify=[]"]
    settings += [f"features.{feature}=false" for feature in _FEATURES_WITH_TOOLS.split()]
    settings += ["tools.experimental_request_user_input.enabled=false"]
    settings += [f"model_catalog_json={models}"]
    return settings


def _codex_memory() -> tuple[Path | None, str]:
    """The file of instructions in Codex's home, and its text.

    No setting stops Codex from sending this file. A different `CODEX_HOME` would, but it would not
    have the user's login.
    """
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    for name in ("AGENTS.override.md", "AGENTS.md"):
        file = Path(home, name)
        with suppress(OSError):
            if text := file.read_text(encoding="utf-8", errors="replace").strip():
                return file, text
    return None, ""


def _ask_codex(program: str, words: list[str], folder: str) -> Any:
    command = [program, *words]
    try:
        options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        printed = subprocess.check_output(command, cwd=folder, timeout=_COMMAND_SECONDS, **options)
        return json.loads(printed)
    except (OSError, ValueError, subprocess.SubprocessError):
        failed = f"codex {' '.join(words[:2])}"
        raise InputError(f"`{failed}` failed, so its tools cannot be turned off") from None


CONFINE = {"claude": _confine_claude, "codex": _confine_codex}
"""For each assistant, a function from its program's path and an empty folder to a `Confinement`."""
