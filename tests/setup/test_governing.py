"""Setup, the gateway and `status` have one answer to what governs a tool, and it fails closed."""

import shlex
from pathlib import Path

import pytest

from mcp_router.gateway.setup.syntax import syntax_of

from live import text, unruly

SETTINGS = ".claude/settings.json"
LISTS = {
    "claude-code": (".claude.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.json", "mcp"),
}
SKILL = """---
name: tidy
hooks:
  PreToolUse:
    - matcher: "mcp__.+__delete"
      hooks:
        - type: command
          command: exit 2
---
"""


def hook(matcher, event="PreToolUse"):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"command": "exit 2"}]}]}}


def write_list(machine, assistant, **servers):
    name, key = LISTS[assistant]
    if assistant == "opencode":
        for server, entry in servers.items():
            servers[server] = {"type": "local", "command": [entry["command"], *entry["args"]]}
    return machine.write(name, syntax_of(Path(name).suffix).write({key: servers}))


@pytest.mark.parametrize(
    ("assistant", "name", "content"),
    [
        ("claude-code", SETTINGS, hook("mcp__.+__delete")),
        ("claude-code", SETTINGS, hook("Bash|mcp__notes__delete", "PermissionRequest")),
        ("claude-code", SETTINGS, {"permissions": {"ask": ["mcp__notes__notes_purge"]}}),
        ("claude-code", "../system/managed-settings.json", hook("__delete$")),
        ("claude-code", "plugin/hooks/hooks.json", hook("mcp__.+__delete")),
        ("claude-code", ".claude/skills/tidy/SKILL.md", SKILL),
        ("claude-code", "app/.claude/skills/tidy/SKILL.md", SKILL),
        ("codex", ".codex/hooks.json", hook("mcp__.+__delete")),
        ("cursor", ".cursor/hooks.json", hook("MCP:delete", "preToolUse")),
        ("gemini", "../system/settings.json", hook("mcp_.+_delete", "BeforeTool")),
        ("opencode", "app/.opencode/opencode.json", {"permission": {"notes_delete": "ask"}}),
        ("opencode", "app/opencode.json", {"permission": {"*_delete": "deny"}}),
    ],
)
def test_a_rule_keeps_the_server_that_it_covers_and_no_other(machine, assistant, name, content):
    notes = machine.server("delete", "notes.purge")
    write_list(machine, assistant, notes=notes, office=machine.server("fax"))
    installed = {"plugins": {"guard@shop": [{"installPath": str(machine.home / "plugin")}]}}
    machine.write(".claude/plugins/installed_plugins.json", installed)
    machine.write(name, content)
    rows = machine.run("setup", assistant, "--move", "notes").split(" office ")
    assert " stays: a rule in " in rows[0]
    assert " no gateway " in rows[1]


def test_a_server_whose_tools_are_unknown_cannot_be_forced_past_a_rule(machine):
    file = machine.claude({"notes": unruly("doomed", "+delete")})
    machine.write(SETTINGS, hook("mcp__.+__delete"))
    machine.run("setup", "--apply", "--move", "notes")
    assert list(machine.listed(file)) == ["notes"]


@pytest.mark.parametrize(
    ("listed", "name", "content"),
    [
        (".gemini/settings.json", "../system/settings.json", {"mcp": {"excluded": ["notes"]}}),
        (".gemini/settings.json", "../system/settings.json", {"mcp": {"allowed": ["router"]}}),
        ("app/.mcp.json", SETTINGS, {"disabledMcpjsonServers": ["notes"]}),
        ("app/.mcp.json", ".claude.json", "its own record"),
        (".codex/config.toml", "../system/requirements.toml", "[mcp_servers.notes.identity]\n"),
        (".claude.json", SETTINGS, {"permissions": {"deny": "mcp__notes"}}),
        (".cursor/mcp.json", ".cursor/hooks.json", '{"hooks": '),
    ],
)
def test_a_server_that_may_be_blocked_is_not_even_started(machine, listed, name, content):
    mark = machine.home / "started"
    key = "mcp_servers" if listed.endswith(".toml") else "mcpServers"
    servers = {key: {"notes": machine.server("delete") | {"env": {"MARK": str(mark)}}}}
    file = machine.write(listed, syntax_of(Path(listed).suffix).write(servers))
    if content == "its own record":
        content = {"projects": {str(machine.project): {"disabledMcpjsonServers": ["notes"]}}}
    rules, before = machine.write(name, content), file.read_bytes()
    machine.run("setup", file, "--apply", "--move", "notes")
    assert (mark.exists(), file.read_bytes()) == (False, before)
    rules.unlink()
    machine.run("setup", file)
    assert mark.exists()


def test_the_gateway_reads_the_rules_as_they_are_at_each_call(machine):
    notes = machine.server("notes.delete", "notes.read")
    file = machine.claude({"notes": notes})
    machine.run("setup", "--apply")
    with machine.gateway(machine.listed(file)["router"]) as gateway:
        assert not gateway.execute("notes/notes.delete").is_error
        assert "notes_delete" in gateway.search("delete notes")

        machine.write(SETTINGS, {"permissions": {"deny": ["mcp__notes__notes_delete"]}})
        assert "There is no tool" in text(gateway.execute("notes/notes.delete"))
        assert "notes_delete" not in gateway.search("delete notes")

        machine.write(SETTINGS, '{"permissions": ')
        assert gateway.execute("notes/notes.read").is_error

        for rules in ({"permissions": {"ask": ["mcp__notes__notes_delete"]}}, hook("s_delete$")):
            machine.write(SETTINGS, rules)
            assert not gateway.execute("notes/notes.read").is_error
            refused = gateway.execute("notes/notes.delete")
            assert refused.is_error
    command = text(refused).split("`")[1]
    assert command in machine.run("status", status=1)
    machine.run(*shlex.split(command)[1:])
    assert machine.listed(file) == {"notes": notes}
