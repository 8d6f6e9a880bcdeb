"""The assistant's own controls, in the real Claude Code."""

import json

import pytest

from mcp_router.common import names as meta

from claude import Claude, needs_claude
from support import COMMAND

pytestmark = needs_claude

SEARCH, EXECUTE, READ_ONLY, PINNED = (
    f"mcp__tools__{name}"
    for name in (meta.SEARCH, meta.EXECUTE, meta.EXECUTE_READ_ONLY, "office__shred_letter")
)


@pytest.fixture
def chat(office, write, tmp_path):
    """Talk to a Claude Code whose user has approved the meta-tools, and not the pinned tool."""
    options = {"read_only_executor": True, "pinned": ["shred_letter"]}
    config = write("config.json", {"mcpServers": {"office": office}, "tool-router": options})
    entry = {"command": COMMAND[0], "args": [*COMMAND[1:], "gateway", "--config", str(config)]}
    servers = write("mcp.json", {"mcpServers": {"tools": entry}})
    claude = Claude(tmp_path / "home", tmp_path / "project")

    def chat(*turns, mode):
        flags = ["--mcp-config", servers, "--permission-mode", mode, "--allowedTools"]
        return claude.chat(*turns, flags=[*flags, SEARCH, EXECUTE, READ_ONLY])

    return chat


def test_the_model_sees_what_is_behind_the_gateway_and_a_pin_keeps_its_approval(chat):
    seen = chat(
        (SEARCH, {"query": "make some coffee"}),
        (EXECUTE, {"tool_name": "office__brew"}),
        (EXECUTE, {"tool_name": "office__shred_letter"}),
        (PINNED, {}),
        mode="default",
    )
    assert {SEARCH, EXECUTE, READ_ONLY, PINNED} <= seen.tools.keys()
    assert "- office: Sign every letter... book_room, brew, read_letter" in seen.prompt
    found, brewed, bypassed, unapproved = seen.results
    assert json.loads(found.text)["tools"][0]["name"] == "office__brew"
    assert json.loads(brewed.text)["tool"] == "brew"
    assert (bypassed.is_error, "call it directly" in bypassed.text) == (True, True)
    assert (unapproved.is_error, "permission" in unapproved.text) == (True, True)


def test_plan_mode_can_read_and_cannot_write(chat):
    read, blocked, smuggled = chat(
        (READ_ONLY, {"tool_name": "read_letter"}),
        (EXECUTE, {"tool_name": "read_letter"}),
        (READ_ONLY, {"tool_name": "brew"}),
        mode="plan",
    ).results
    assert '"tool": "read_letter"' in read.text
    assert (blocked.is_error, "plan mode" in blocked.text) == (True, True)
    assert (smuggled.is_error, "not read-only" in smuggled.text) == (True, True)
