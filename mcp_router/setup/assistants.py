"""Where each assistant keeps its files, and how it wants the gateway's entry written."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp_router.files.dialects import DIALECTS


@dataclass(frozen=True)
class Assistant:
    """One assistant on this machine. Its name is that of its dialect."""

    name: str
    files: tuple[Path, ...] = ()
    """Where the user's own list may be."""
    project_files: tuple[str, ...] = ()
    """Where a project's list may be, from the project's folder."""

    rule_files: tuple[str | Path, ...] = ()
    """Glob patterns for the files that restrict tools. A relative one starts in each project."""
    rule_keys: tuple[str, ...] = ()
    """The keys in those files, and in the lists' own, whose rules may single out a server."""
    rule_texts: tuple[str | Path, ...] = ()
    """Like `rule_files`, but searched whole."""
    gatekeeper_keys: tuple[str, ...] = ()
    """Keys that say which servers may run at all."""
    mention: str = "{server}"
    tool_name: str = "mcp_{server}_{tool}"
    """How a rule names a server, and one of its tools."""
    hides_switches: bool = False
    """Whether a server or tool can be turned off in its window, with no trace in these files."""

    spellings: Mapping[str, str] = field(default_factory=dict)
    """Its keys for `command`, `args`, `env` and `timeout`, where they differ."""
    entry: Mapping[str, Any] = field(default_factory=dict)
    """What else the gateway's entry needs."""
    placeholder: str = ""
    """How `env` takes a variable from the assistant's environment, if that is needed."""
    variables_key: str = ""
    """The key that lists such variables instead."""
    project_placeholder: str = ""
    """How `env` takes the open project's folder."""
    skills: Path | None = None
    """The folder in which a skill becomes a slash command."""


def assistants() -> dict[str, Assistant]:
    """Every assistant that we know, with the paths that the environment now gives it."""
    home = Path.home()

    def folder(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default).absolute()

    xdg = folder("XDG_CONFIG_HOME", home / ".config")
    roaming = folder("APPDATA", home / "AppData/Roaming")
    apps = {"darwin": home / "Library/Application Support", "win32": roaming}.get(sys.platform, xdg)
    on_windows = sys.platform == "win32"
    claude = folder("CLAUDE_CONFIG_DIR", home / ".claude")
    managed = {
        "darwin": Path("/Library/Application Support/ClaudeCode"),
        "win32": Path("C:/Program Files/ClaudeCode"),
    }.get(sys.platform, Path("/etc/claude-code"))
    codex = folder("CODEX_HOME", home / ".codex")
    gemini = folder("GEMINI_CLI_HOME", home) / ".gemini"
    goose = roaming / "Block/goose/config" if on_windows else xdg / "goose"
    cline = apps / "Code/User/globalStorage/saoudrizwan.claude-dev/settings"
    known = (
        Assistant(
            "claude-code",
            (folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",),
            (".mcp.json",),
            rule_files=(
                *(claude / f"{name}.json" for name in ("settings", "remote-settings")),
                managed / "managed-settings.json",
                managed / "managed-settings.d/*.json",
                *DIALECTS["claude-code"].deny_files,
            ),
            rule_keys=("permissions.ask", "hooks", "disabledMcpjsonServers"),
            rule_texts=(claude / "agents/**/*.md", ".claude/agents/**/*.md"),
            gatekeeper_keys=("allowedMcpServers", "deniedMcpServers"),
            mention="mcp__{server}",
            tool_name="mcp__{server}__{tool}",
            entry={"type": "stdio", "alwaysLoad": True},  # or it defers the meta-tools too
            skills=claude / "skills",
        ),
        Assistant(
            "claude-desktop", (apps / "Claude/claude_desktop_config.json",), hides_switches=True
        ),
        Assistant("cline", (cline / "cline_mcp_settings.json",), placeholder="${{env:{}}}"),
        Assistant(
            "codex",
            (codex / "config.toml",),
            (".codex/config.toml",),
            rule_keys=("profiles", "hooks"),
            rule_texts=(codex / "hooks.json", codex / "*.config.toml", ".codex/hooks.json"),
            tool_name="mcp__{server}__{tool}",
            spellings={"timeout": "tool_timeout_sec"},
            entry={"required": True, "startup_timeout_sec": 30},  # or its first turn does not wait
            variables_key="env_vars",
        ),
        Assistant(
            "cursor",
            (home / ".cursor/mcp.json",),
            (".cursor/mcp.json",),
            rule_files=(home / ".cursor/cli-config.json", ".cursor/cli.json"),
            rule_keys=("permissions.deny",),
            hides_switches=True,
            project_placeholder="${workspaceFolder}",
        ),
        Assistant(
            "gemini",
            (gemini / "settings.json",),
            (".gemini/settings.json",),
            rule_keys=("tools.exclude", "tools.core", "excludeTools", "coreTools", "hooks"),
            rule_texts=(
                gemini / "mcp-server-enablement.json",
                gemini / "policies/*.toml",
                ".gemini/policies/*.toml",
            ),
            placeholder="${{{}}}",
        ),
        Assistant(
            "goose",
            (goose / "config.yaml",),
            rule_files=(goose / "permission.yaml",),
            rule_keys=("user.ask_before", "user.never_allow"),
            spellings={"command": "cmd", "env": "envs"},
            entry={"type": "stdio", "name": "router", "enabled": True, "description": "MCP Router"},
        ),
        Assistant(
            "hermes",
            (folder("HERMES_HOME", home / ".hermes") / "config.yaml",),
            rule_keys=("toolsets", "platform_toolsets", "agent.disabled_toolsets", "hooks"),
            placeholder="${{{}}}",
        ),
        Assistant(
            "opencode",
            (xdg / "opencode/opencode.json", xdg / "opencode/opencode.jsonc"),
            ("opencode.json", "opencode.jsonc"),
            rule_keys=("tools", "permission", "permissions", "agent", "agents"),
            rule_texts=(xdg / "opencode/agent*/*.md", ".opencode/agent*/*.md"),
            tool_name="{server}_{tool}",
            spellings={"args": "command", "env": "environment"},
            entry={"type": "local"},
        ),
        Assistant(
            "vscode",
            (apps / "Code/User/mcp.json",),
            (".vscode/mcp.json",),
            hides_switches=True,
            entry={"type": "stdio"},
            project_placeholder="${workspaceFolder}",
        ),
        Assistant("windsurf", (home / ".codeium/windsurf/mcp_config.json",)),
        Assistant(
            "zed",
            ((roaming / "Zed" if on_windows else xdg / "zed") / "settings.json",),
            (".zed/settings.json",),
            rule_keys=("agent", "assistant"),
        ),
    )
    return {assistant.name: assistant for assistant in known}


def assistant_named(name: str) -> Assistant:
    """The assistant of a dialect. Of one that we do not know, the usual is assumed."""
    return assistants().get(name, Assistant(name, placeholder="${{{}}}"))
