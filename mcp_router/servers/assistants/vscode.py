"""VS Code."""

from pathlib import Path

from mcp_router.servers import variables
from mcp_router.servers.assistants.base import A_DAY, EVERY_NAME, Assistant, app_settings
from mcp_router.servers.variables import Expansion


class VsCode(Assistant):
    name = "vscode"
    key = ("servers",)
    project_files = (".vscode/mcp.json",)
    expansion = Expansion(f"{variables.HOME}|{variables.EDITORS}", unset="empty", knows_editor=True)
    falls_back_to_sse = True
    passes_on = EVERY_NAME
    shows_apps = hides_switches = needs_open_project = True
    entry = {"type": "stdio"}
    placeholder = ""
    project_placeholder = "${workspaceFolder}"

    def files(self) -> list[Path]:
        return [app_settings() / "Code/User/mcp.json"]

    def call_timeout(self) -> float:
        return A_DAY
