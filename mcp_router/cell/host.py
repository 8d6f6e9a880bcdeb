"""The interface between the cell and its host: the `Host` protocol and the `Registration`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from mcp_router.files.config import Section


def _no_suggestions(message: str, history: Sequence[object]) -> str:
    return ""


@dataclass(frozen=True)
class Registration:
    """The tool, the command and the help page that a cell gives its host.

    Attributes:
        tool_name: `mcp_select`.
        tool_description: What a model is told of the tool.
        input_schema: The JSON Schema of its arguments.
        output_schema: The JSON Schema of its answer.
        call_tool: Takes a model's arguments and returns the answer. Bad arguments raise
            `InputError`.
        command_name: `mcp-router`, without the slash.
        command_description: A line for the host's list of commands.
        run_command: Takes the words typed after the command and returns a plain-text reply. Bad
            input raises `InputError`.
        help_page: The Markdown file of the manual.
        hint: A sentence for the model's system prompt.
        suggest: Takes a person's message and the messages before it. Returns a text for the model
            that names the tools that the message needs, or "" if it needs none.

    See `Cell`'s docstring for an example.
    """

    tool_name: str
    tool_description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    call_tool: Callable[[object], dict[str, Any]]
    command_name: str
    command_description: str
    run_command: Callable[[str], str]
    help_page: Path
    hint: str
    suggest: Callable[[str, Sequence[object]], str] = field(default=_no_suggestions)


class Host(Protocol):
    """An assistant that the cell can be loaded into. See `Cell`'s docstring for an example."""

    def read_section(self, name: str) -> Section:
        """Return the section of the host's config that is called `name`, read afresh."""

    def own_tools(self) -> Sequence[dict[str, Any]]:
        """Return the tools to choose among when neither the call nor the config names any."""

    def register(self, registration: Registration) -> None:
        """Offer the tool, the command, the help page and the hint that `registration` holds."""

    def unregister(self) -> None:
        """Withdraw whatever `register` offered, even if it failed halfway."""
