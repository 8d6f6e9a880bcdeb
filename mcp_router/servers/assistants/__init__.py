"""The assistants that we know. To add one, write its module and name it here."""

from pathlib import Path

from mcp_router.servers.assistants.base import Assistant
from mcp_router.servers.assistants.claude_code import ClaudeCode
from mcp_router.servers.assistants.claude_desktop import ClaudeDesktop
from mcp_router.servers.assistants.cline import Cline
from mcp_router.servers.assistants.codex import Codex
from mcp_router.servers.assistants.cursor import Cursor
from mcp_router.servers.assistants.gemini import Gemini
from mcp_router.servers.assistants.goose import Goose
from mcp_router.servers.assistants.hermes import Hermes
from mcp_router.servers.assistants.nodecode import Nodecode
from mcp_router.servers.assistants.opencode import Opencode
from mcp_router.servers.assistants.vscode import VsCode
from mcp_router.servers.assistants.windsurf import Windsurf
from mcp_router.servers.assistants.zed import Zed

__all__ = ["ASSISTANTS", "OTHER", "Assistant", "assistant_of"]

OTHER = Assistant()
_KNOWN = (
    ClaudeCode(),
    ClaudeDesktop(),
    Cline(),
    Codex(),
    Cursor(),
    Gemini(),
    Goose(),
    Hermes(),
    Nodecode(),
    Opencode(),
    VsCode(),
    Windsurf(),
    Zed(),
)
ASSISTANTS = {assistant.name: assistant for assistant in (*_KNOWN, OTHER)}


def assistant_of(file: Path, key: tuple[str, ...]) -> Assistant:
    """Whose list is at `key`, going by the file's path where the key is shared."""
    for assistant in _KNOWN:
        if assistant.key[0] == key[0] and any(map(file.match, assistant.file_patterns)):
            return assistant
    by_key = [assistant for assistant in (OTHER, *_KNOWN) if assistant.key == key]
    return min(by_key, key=lambda assistant: bool(assistant.file_patterns))
