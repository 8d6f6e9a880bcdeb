"""Claude Desktop."""

from pathlib import Path

from mcp_router.servers import variables
from mcp_router.servers.assistants.base import Assistant, app_settings, local


class ClaudeDesktop(Assistant):
    name = "claude-desktop"
    file_patterns = ("claude_desktop_config.json",)
    expansion = variables.NONE
    shows_apps = hides_switches = True
    placeholder = ""

    def files(self) -> list[Path]:
        packaged = sorted(local().glob("Packages/Claude_*/LocalCache/Roaming"))  # on Windows
        return [place / "Claude" / self.file_patterns[0] for place in (*packaged, app_settings())]
