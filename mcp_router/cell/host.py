"""What the cell and its host know of each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mcp_router.files.config import Section


@dataclass(frozen=True)
class Registration:
    """All that a running cell offers. Both callables raise `InputError` on bad input."""

    tool_name: str
    tool_description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    call_tool: Callable[[object], dict[str, Any]]
    command_name: str
    command_description: str
    run_command: Callable[[str], str]
    """From the words typed after the command to a plain-text reply."""
    help_page: Path
    hint: str


class Host(Protocol):
    """An assistant that the cell can be loaded into."""

    def read_section(self, name: str) -> Section:
        """The named section of the host's config, read afresh."""

    def own_tools(self) -> Sequence[dict[str, Any]]:
        """The tools to choose among when neither the call nor the config names any."""

    def register(self, registration: Registration) -> None:
        """Offer the tool, the command, the help page and the hint."""

    def unregister(self) -> None:
        """Withdraw whatever `register` offered, even if it failed halfway."""
