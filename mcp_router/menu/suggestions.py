"""The few tools that are put beside a person's message, before the model has asked."""

from collections.abc import Mapping
from typing import Any

from mcp_router.common.names import EXECUTE, EXECUTE_READ_ONLY, SEARCH
from mcp_router.core.profile import ToolProfile
from mcp_router.schema.signature import signature

SUGGESTING: Mapping[str, Any] = {
    "chat": True,
    "detail": "signature",
    "max_tools": 5,
    "budget_tokens": 400,
    "pinned": (),
    "omit_rejected": True,
}
"""The arguments of `select_tools` that make its answer a suggestion."""


def suggestion_line(name: str, tool: ToolProfile, mark: str) -> str:
    """A tool as one line, in which its server's words can neither begin nor end anything."""
    line = signature(name, tool.description, tool.input_schema)
    inert_line = line.replace("<", "‹").replace(">", "›")  # assistants wrap the text in tags
    return f"{inert_line} [{mark}]" if mark else inert_line


def suggestion_text(lines: Mapping[str, str], *, has_executor: bool) -> str:
    """The whole text. `lines` has each tool's line, with its mark."""
    marks = set(lines.values())
    how = ""
    if has_executor:
        how = f" Call one with {EXECUTE}(tool_name, args)"
        if "read-only" in marks:
            how += f", or {EXECUTE_READ_ONLY} if read-only"
        how += f"; {SEARCH} finds others."
    return "\n".join([f"Suggested tools, to ignore unless they fit.{how}", *lines])
