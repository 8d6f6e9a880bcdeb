"""The assistants that we know. To add one, write its class and name it here."""

from pathlib import Path

from mcp_router.servers.assistants import others
from mcp_router.servers.assistants.base import Assistant
from mcp_router.servers.assistants.claude_code import ClaudeCode
from mcp_router.servers.assistants.codex import Codex
from mcp_router.servers.assistants.gemini import Gemini

__all__ = ["ASSISTANTS", "OTHER", "Assistant", "assistant_of"]

OTHER = Assistant()
"""The defaults, for a server list that belongs to no known assistant."""
_KNOWN = (
    ClaudeCode(),
    others.ClaudeDesktop(),
    others.Cline(),
    Codex(),
    others.Cursor(),
    Gemini(),
    others.Goose(),
    others.Hermes(),
    others.Nodecode(),
    others.Opencode(),
    others.VsCode(),
    others.Windsurf(),
    others.Zed(),
)
ASSISTANTS = {assistant.name: assistant for assistant in (*_KNOWN, OTHER)}


def assistant_of(file: Path, key: tuple[str, ...]) -> Assistant:
    """The assistant whose list is at `key`. If several use that key, the file's path decides."""
    for assistant in _KNOWN:
        if assistant.key[0] == key[0] and any(map(file.match, assistant.file_patterns)):
            return assistant
    by_key = [assistant for assistant in (OTHER, *_KNOWN) if assistant.key == key]
    return min(by_key, key=lambda assistant: bool(assistant.file_patterns))
