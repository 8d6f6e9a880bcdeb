"""The assistants for which we know only paths and a list's dialect, and read no policies."""

from collections.abc import Sequence
from pathlib import Path

from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    A_DAY,
    EVERY_NAME,
    MILLISECOND,
    Assistant,
    app_settings,
    by_system,
    each_in,
    folder,
    local,
    program_data,
    roaming,
    xdg_config,
)
from mcp_router.servers.variables import Expansion


class ClaudeDesktop(Assistant):
    name = "claude-desktop"
    file_patterns = ("claude_desktop_config.json",)
    expansion = variables.NONE
    shows_apps = hides_switches = True
    placeholder = ""

    def files(self) -> list[Path]:
        packaged = sorted(local().glob("Packages/Claude_*/LocalCache/Roaming"))  # on Windows
        return [place / "Claude" / self.file_patterns[0] for place in (*packaged, app_settings())]


class Cline(Assistant):
    name = "cline"
    file_patterns = ("cline_mcp_settings.json",)
    expansion = Expansion(variables.ENV_PREFIXED, unset="kept")
    timeout_unit = 1
    untyped_url = "sse"
    speaks_chat_completions = True
    placeholder = "${{env:{}}}"

    def files(self) -> list[Path]:
        [name] = self.file_patterns
        data = folder("CLINE_DATA_DIR", folder("CLINE_DIR", Path.home() / ".cline") / "data")
        in_vscode = app_settings() / "Code/User/globalStorage/saoudrizwan.claude-dev/settings"
        return [folder("CLINE_MCP_SETTINGS_PATH", data / "settings" / name), in_vscode / name]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        own = each_in([Path.home() / "Documents/Cline"], "Hooks", "Rules", "Workflows")
        return own + each_in(projects, ".clinerules")


class Cursor(Assistant):
    name = "cursor"
    file_patterns = project_files = (".cursor/mcp.json",)
    expansion = Expansion(variables.BRACED, unset="kept", knows_editor=True)
    passes_on = EVERY_NAME
    has_tool_search = shows_apps = hides_switches = True
    placeholder = ""
    project_placeholder = "${workspaceFolder}"

    def files(self) -> list[Path]:
        return [Path.home() / ".cursor/mcp.json"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        mac = "/Library/Application Support/Cursor"
        system = by_system("/etc/cursor", mac, program_data() / "Cursor")
        folders = each_in([Path.home(), *projects], ".cursor")
        settings = each_in(folders, "cli-config.json", "cli.json", "hooks.json", "permissions.json")
        extensions = each_in(folders, "agents", "commands", "hooks", "rules", "skills")
        return [system, *settings, *extensions, *_claude_codes_settings(projects)]


class Goose(Assistant):
    name = "goose"
    key = ("extensions",)
    expansion = variables.NONE._replace(
        in_headers=f"{variables.PLAIN}|{variables.BARE}", reads_own_env=True
    )
    timeout_unit = 1
    passes_on = EVERY_NAME
    speaks_chat_completions = shows_apps = True
    spellings = {"command": "cmd", "env": "envs"}
    entry = {"type": "stdio", "name": "router", "enabled": True, "description": "MCP Router"}
    placeholder = ""

    def files(self) -> list[Path]:
        usual = xdg_config() / "goose"
        return [by_system(usual, usual, roaming() / "Block/goose/config") / "config.yaml"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        return each_in([self.files()[0].parent], "permission.yaml", "recipes", "skills")

    def call_timeout(self) -> float:
        return 300


class Hermes(Assistant):
    name = "hermes"
    key = ("mcp_servers",)
    expansion = Expansion(variables.BRACED, unset="kept")
    timeout_unit = 1
    passes_on = "(?:LANG|LC_ALL|TMPDIR)$|XDG_"
    has_tool_search = True

    def files(self) -> list[Path]:
        usual = Path.home() / ".hermes"
        return [folder("HERMES_HOME", by_system(usual, usual, local() / "hermes")) / "config.yaml"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        return each_in([self.files()[0].parent], "agent-hooks", "hooks", "plugins", "skills")

    def call_timeout(self) -> float:
        return 300


class Nodecode(Assistant):
    name = "nodecode"
    key = ("mcp", "servers")


class Opencode(Assistant):
    name = "opencode"
    key = ("mcp",)
    file_patterns = ("opencode.json", "opencode.jsonc")
    project_files = (".opencode/opencode.json", ".opencode/opencode.jsonc", *file_patterns)
    expansion = Expansion(variables.OPENCODE)
    expansion_by_hand = variables.LENIENT._replace(
        anywhere=f"{variables.OPENCODE}|{variables.LENIENT.anywhere}", in_env="", in_headers=""
    )
    timeout_unit = MILLISECOND
    timeout_covers_start = True
    passes_on = EVERY_NAME
    speaks_chat_completions = True
    spellings = {"args": "command", "env": "environment"}
    entry = {"type": "local"}
    placeholder = ""

    def files(self) -> list[Path]:
        return each_in([xdg_config() / "opencode"], *self.file_patterns)

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        mac = "/Library/Application Support/opencode"
        own = xdg_config() / "opencode"
        return [
            by_system("/etc/opencode", mac, program_data() / "opencode"),
            own,
            folder("OPENCODE_CONFIG_DIR", own),
            folder("OPENCODE_CONFIG", own),
            *each_in([Path.home(), *projects], ".opencode"),
        ]


class VsCode(Assistant):
    name = "vscode"
    key = ("servers",)
    project_files = (".vscode/mcp.json",)
    expansion = Expansion(f"{variables.HOME}|{variables.EDITORS}", unset="empty", knows_editor=True)
    falls_back_to_sse = True
    passes_on = EVERY_NAME
    has_tool_search = shows_apps = hides_switches = needs_open_project = True
    entry = {"type": "stdio"}
    placeholder = ""
    project_placeholder = "${workspaceFolder}"

    def files(self) -> list[Path]:
        return [app_settings() / "Code/User/mcp.json"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        return [
            *each_in([self.files()[0].parent], "settings.json", "prompts"),
            *each_in(projects, ".vscode/settings.json"),
            *each_in(each_in(projects, ".github"), "agents", "hooks", "prompts", "skills"),
            *_claude_codes_settings(projects),
        ]

    def call_timeout(self) -> float:
        return A_DAY


class Windsurf(Assistant):
    name = "windsurf"
    file_patterns = ("windsurf/mcp_config.json",)
    expansion = Expansion(variables.ENV_PREFIXED, unset="empty")
    passes_on = EVERY_NAME
    placeholder = ""

    def files(self) -> list[Path]:
        return [Path.home() / ".codeium/windsurf/mcp_config.json"]

    def control_paths(self, projects: Sequence[Path]) -> list[Path]:
        own = each_in([self.files()[0].parent], "hooks.json", "global_workflows", "skills")
        return own + each_in(projects, ".windsurf")


class Zed(Assistant):
    name = "zed"
    key = ("context_servers",)
    project_files = (".zed/settings.json",)
    expansion = variables.NONE
    timeout_unit = 1
    passes_on = EVERY_NAME
    speaks_chat_completions = True
    placeholder = ""

    def files(self) -> list[Path]:
        usual = xdg_config() / "zed"
        return [by_system(usual, usual, roaming() / "Zed") / "settings.json"]


def _claude_codes_settings(projects: Sequence[Path]) -> list[Path]:
    """Claude Code's settings files, whose hooks Cursor and VS Code run too."""
    folders = each_in([Path.home(), *projects], ".claude")
    return each_in(folders, "settings.json", "settings.local.json")
