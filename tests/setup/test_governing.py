"""No flag gets a server past a switch, an admin's policy or a restriction in its own entry."""

import sys
from pathlib import Path

import pytest

from mcp_router.files.reader import read_document
from mcp_router.gateway.setup.syntax import syntax_of
from mcp_router.servers.config import load

import live
from live import text, unruly

SETTINGS = ".claude/settings.json"
MANAGED = "../system/managed-settings.json"
REQUIREMENTS = "../system/requirements.toml"
GEMINIS_ADMIN = "../system/settings.json"
FORCE = ("--apply", "--force", "--move", "notes")
DENIAL = {"deniedMcpServers": [{"serverName": "notes"}]}


@pytest.mark.parametrize(
    ("listed", "name", "content"),
    [
        (".claude.json", MANAGED, DENIAL),
        (".claude.json", MANAGED, {"allowedMcpServers": [{"serverName": "router"}]}),
        (".claude.json", "../system/managed-mcp.json", {"mcpServers": {}}),
        (".claude.json", SETTINGS, '{"deniedMcpServers": '),
        ("app/.mcp.json", SETTINGS, {"disabledMcpjsonServers": ["notes"]}),
        ("app/.mcp.json", ".claude.json", "its own record"),
        (".codex/config.toml", REQUIREMENTS, "[mcp_servers.notes.identity]\n"),
        (".gemini/settings.json", GEMINIS_ADMIN, {"mcp": {"excluded": ["notes"]}}),
        (".gemini/settings.json", GEMINIS_ADMIN, {"mcp": {"allowed": ["router"]}}),
    ],
)
def test_a_server_that_may_be_blocked_is_not_even_started(machine, listed, name, content):
    mark = machine.home / "started"
    key = "mcp_servers" if listed.endswith(".toml") else "mcpServers"
    servers = {key: {"notes": machine.server("delete") | {"env": {"MARK": str(mark)}}}}
    file = machine.write(listed, syntax_of(Path(listed).suffix).write(servers))
    if content == "its own record":
        content = {"projects": {str(machine.project): {"disabledMcpjsonServers": ["notes"]}}}
    policy, before = machine.write(name, content), file.read_bytes()
    is_faulty = content == '{"deniedMcpServers": '
    assert str(policy.resolve()) in machine.run("setup", file, *FORCE, status=2 if is_faulty else 1)
    assert (mark.exists(), file.read_bytes()) == (False, before)
    policy.unlink()
    machine.run("setup", file)
    assert mark.exists()


@pytest.mark.parametrize(
    ("assistant", "name", "content"),
    [
        ("claude-code", MANAGED, {"allowedMcpServers": [{"serverName": "notes"}]}),
        ("claude-code", SETTINGS, {"deniedMcpServers": [{"serverName": "router"}]}),
        ("codex", REQUIREMENTS, f"mcp_servers.notes.identity.command = '{sys.executable}'"),
        ("gemini", GEMINIS_ADMIN, {"mcp": {"allowed": ["notes"]}}),
    ],
    ids=["allowed", "denied", "codex", "gemini"],
)
def test_nothing_moves_behind_a_gateway_that_a_policy_forbids(machine, assistant, name, content):
    file = machine.write_list(assistant, notes=machine.server("delete"))
    machine.write(name, content)
    assert "would not let the gateway" in machine.run("setup", *FORCE, status=1)
    assert list(machine.listed(file)) == ["notes"]


def test_a_server_stays_if_a_project_has_turned_the_gateway_off(machine):
    projects = {str(machine.project): {"disabledMcpServers": ["router"]}}
    file = machine.write_list("claude-code", {"projects": projects}, notes=machine.server("read"))
    assert "would not let the gateway" in machine.run("setup", *FORCE, status=1)
    assert list(machine.listed(file)) == ["notes"]


def test_a_server_that_one_project_has_turned_off_stays_off_there(machine):
    projects = {str(machine.project): {"disabledMcpServers": ["notes"]}}
    file = machine.write_list("claude-code", {"projects": projects}, notes=machine.server("read"))
    machine.run("setup", *FORCE)
    gateway = machine.listed(file)["router"]
    assert machine.served(gateway) == {}
    assert machine.served(gateway, machine.home) == {"notes": {"read"}}


def test_no_server_joins_a_gateway_whose_entry_is_turned_off(machine):
    file = machine.write_list("codex", office=machine.server("fax"))
    machine.move_all()
    gateway = machine.listed(file)["router"] | {"enabled": False}
    machine.write_list("codex", router=gateway, notes=machine.server("delete"))
    before = file.read_bytes()
    assert "would not let the gateway" in machine.run("setup", *FORCE, status=1)
    assert file.read_bytes() == before


def test_a_list_of_allowed_servers_is_not_widened(machine):
    servers = {"notes": machine.server("delete"), "wire": machine.server("telex")}
    file = machine.write_list("gemini", {"mcp": {"allowed": ["notes"]}}, **servers)
    assert "would not let the gateway" in machine.move_all("--force")
    assert machine.listed(file) == servers
    machine.edit(file, lambda document: document["mcp"]["allowed"].append("router"))
    machine.move_all("--force")
    assert read_document(file)["mcp"] == {"allowed": ["notes", "router"]}
    assert list(machine.served(machine.listed(file)["router"])) == ["notes"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (unruly("doomed"), ""),
        ({"disabled": True}, "it is turned off"),
        ({"sandboxEnabled": True}, "sandboxEnabled: only its own assistant"),
        ({"tools": {"delete": {"approval_mode": "prompt"}}}, "the gateway does not honour tools"),
        ({"command": "mcp-router", "args": ["serve"]}, "it is MCP Router itself"),
    ],
)
def test_a_server_that_cannot_move_stays_and_fails_only_if_named(machine, changes, reason):
    notes = machine.server("delete") | changes
    file = machine.claude({"notes": notes, "wire": machine.server("telex")})
    assert f"stays: {reason}" in machine.run("setup", *FORCE, status=1)
    machine.move_all("--force")
    assert machine.listed(file).keys() == {"notes", "router"}
    assert list(machine.served(machine.listed(file)["router"])) == ["wire"]


def test_a_server_stays_if_a_project_has_one_of_the_same_name(machine):
    file = machine.claude({"notes": machine.server("delete")})
    machine.write("app/.mcp.json", {"mcpServers": {"notes": machine.server("read")}})
    assert "has a server of the same name" in machine.run("setup", *FORCE, status=1)
    assert list(machine.listed(file)) == ["notes"]


@pytest.mark.parametrize(
    ("assistant", "restriction"),
    [("gemini", {"excludeTools": ["delete"]}), ("codex", {"enabled_tools": ["read"]})],
)
def test_a_restriction_in_an_entry_still_holds(machine, assistant, restriction):
    file = machine.write_list(assistant, notes=machine.server("read", "delete") | restriction)
    machine.move_all()
    with machine.gateway(machine.listed(file)["router"]) as gateway:
        assert not gateway.execute("notes__read").is_error
        assert "There is no tool" in text(gateway.execute("notes__delete"))
    assert "notes/delete" not in machine.run("select", "delete")


@pytest.mark.parametrize("name", [".claude.json", "app/.mcp.json", ".gemini/settings.json"])
def test_a_gateway_by_hand_refuses_an_assistants_own_file(machine, name):
    file = machine.write(name, {"mcpServers": {"notes": machine.server("read")}})
    link = machine.home / "link.json"
    link.symlink_to(file)
    for path in (file, link):
        shown = machine.run("gateway", "--config", path, status=2)
        assert all(words in shown for words in ("own file", "a copy", "--move NAME"))


@pytest.mark.anyio
async def test_a_gateway_by_hand_takes_a_copy(machine):
    file = machine.claude({"notes": machine.server("read")})
    async with live.gateway(machine.write("copy.json", file.read_bytes())) as client:
        result = await client.call_tool("mcp_execute_tool", {"tool_name": "notes__read"})
    assert not result.is_error


def test_a_typo_in_claude_codes_file_is_nothing_to_the_gateway(machine):
    file = machine.claude({"notes": machine.server("read")})
    machine.move_all()
    entry = machine.listed(file)["router"]
    running = load(machine.config, list_file=str(file))
    machine.write(file, '{"mcpServers": ')
    assert not running.is_stale()
    with machine.gateway(entry) as gateway:
        assert not gateway.execute("notes__read").is_error


@pytest.mark.parametrize("name", [SETTINGS, "../system/managed-settings.d/new.json"])
def test_a_running_gateway_heeds_a_policy_that_turns_a_server_off(machine, monkeypatch, name):
    live.shorten(monkeypatch, poll=0.02)
    file = machine.claude({"notes": machine.server("read"), "wire": machine.server("telex")})
    machine.move_all()
    with machine.gateway(machine.listed(file)["router"]) as gateway:
        assert not gateway.execute("notes__read").is_error
        policy = machine.write(name, DENIAL)
        gateway.until(lambda: gateway.execute("notes__read").is_error)
        assert not gateway.execute("wire__telex").is_error
        policy.unlink()
        gateway.until(lambda: not gateway.execute("notes__read").is_error)
