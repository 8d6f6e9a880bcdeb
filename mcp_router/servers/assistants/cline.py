"""Cline."""

from pathlib import Path

from mcp_router.servers import variables
from mcp_router.servers.assistants.base import Assistant, app_settings, folder
from mcp_router.servers.variables import Expansion


class Cline(Assistant):
    name = "cline"
    file_patterns = ("cline_mcp_settings.json",)
    expansion = Expansion(variables.ENV_PREFIXED, unset="kept")
    timeout_unit = 1
    untyped_url = "sse"
    placeholder = "${{env:{}}}"

    def files(self) -> list[Path]:
        [name] = self.file_patterns
        data = folder("CLINE_DATA_DIR", folder("CLINE_DIR", Path.home() / ".cline") / "data")
        in_vscode = app_settings() / "Code/User/globalStorage/saoudrizwan.claude-dev/settings"
        return [folder("CLINE_MCP_SETTINGS_PATH", data / "settings" / name), in_vscode / name]
