"""A server that the assistant's other files name does not move until the user has seen them."""

from pathlib import Path

import pytest

RULE = '{\n"rule": "mcp__notes__delete"}'
PROSE = "# Tidy\r\nAsk Notes first.\r\n"
CODEX_RULE = '\nrule = "mcp__notes__delete"\n'


@pytest.mark.parametrize(
    ("assistant", "name", "content"),
    [
        ("claude-code", ".claude/settings.json", RULE),
        ("claude-code", "app/.claude/settings.local.json", RULE.encode("utf-16")),
        ("claude-code", "../system/managed-settings.d/guard.json", RULE),
        ("claude-code", ".claude/hooks/guard.sh", PROSE),
        ("claude-code", "app/.claude/agents/tidy.md", PROSE),
        ("claude-code", ".claude/skills/tidy/SKILL.md", PROSE),
        ("claude-code", ".claude/commands/work/tidy.md", PROSE),
        ("claude-code", ".claude/plugins/cache/shop/guard/1/hooks/hooks.json", RULE),
        ("codex", ".codex/hooks.json", RULE),
        ("codex", ".codex/agents/tidy.toml", CODEX_RULE),
        ("codex", "app/.codex/config.toml", CODEX_RULE),
        ("codex", ".agents/skills/tidy/SKILL.md", PROSE),
        ("cursor", ".cursor/hooks.json", RULE),
        ("cursor", ".claude/settings.json", RULE),
        ("gemini", ".gemini/policies/guard.toml", '[[rule]]\nmcpName = "notes"\n'),
        ("gemini", "../system/settings.json", RULE),
        ("opencode", "app/opencode.json", '{"permission":\n{"notes_delete": "ask"}}'),
        ("opencode", ".config/opencode/plugins/guard.js", PROSE),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "text",
)
def test_a_mention_is_shown_and_nothing_changes(machine, assistant, name, content):
    machine.write_list(assistant, notes=machine.server("delete"), office=machine.server("fax"))
    file = machine.write(name, content).resolve()
    before = machine.files()
    shown = machine.move_all(assistant, status=1)
    assert f"stop applying: {file}:2: notes Nothing was changed" in shown
    assert (machine.files(), machine.config.exists()) == (before, False)


def test_a_mention_holds_back_every_move_until_it_is_forced(machine):
    claude = machine.claude({"notes": machine.server("delete"), "office": machine.server("fax")})
    codex = machine.write_list("codex", wire=machine.server("telex"))
    settings = machine.write(".claude/settings.json", RULE.replace("delete", "hunter2"))
    before = machine.files()
    for flags in ([], ["--by-hand"], ["--apply"]):
        assert "hunter2" not in machine.run("setup", "--move", "*", *flags, status=1)
    assert machine.files() == before
    machine.run("setup", "--apply", "--move", "office")
    assert machine.listed(claude).keys() == {"notes", "router"}
    assert f"{settings}:2: notes" in machine.move_all("--force")
    assert [*machine.listed(claude), *machine.listed(codex)] == ["router", "router"]
    assert settings.read_bytes() == before[settings]
    assert "stop applying" not in machine.move_all()


def test_the_users_server_is_looked_for_in_each_project_and_a_projects_only_there(machine):
    machine.claude({"my.notes": machine.server("a")}, app={"wire": machine.server("b")}, other={})
    rules = machine.write("other/.claude/settings.json", '{"deny": "mcp__my_notes mcp__wire"}')
    assert f"{rules}:1: my.notes Nothing" in machine.move_all(status=1)
    assert str(rules) not in machine.run("setup", "--move", "wire")


def test_a_rule_beside_the_list_is_a_mention(machine):
    file = machine.write_list("gemini", {"hooks": "mcp_notes_delete"}, notes=machine.server("a"))
    assert f"stop applying: {file}:2: notes Nothing" in machine.move_all(status=1)


@pytest.mark.parametrize(
    ("assistant", "mark"), [("claude-code", "//"), ("codex", "#"), ("hermes", "#")]
)
def test_the_list_and_its_comments_and_our_skill_are_no_mention(machine, assistant, mark):
    servers = {"query": machine.server("ask"), "office": machine.server("query")}
    file = machine.write_list(assistant, **servers)
    machine.write(file, f"{mark} query is the search server\n{file.read_text()}")
    machine.write(".claude/agents/tidy.md", "Keep querying with jQuery.")
    machine.run("setup", "--apply")
    if assistant == "claude-code":
        assert "<query>" in (machine.home / ".claude/skills/mcp-router/SKILL.md").read_text()
    machine.run("setup", "--apply", "--move", "query")
    assert machine.listed(file).keys() == {"office", "router"}


def test_a_file_that_cannot_be_read_may_mention_anything(machine, monkeypatch):
    machine.claude({"notes": machine.server("delete")})
    agent, read_bytes = machine.write(".claude/agents/tidy.md", ""), Path.read_bytes

    def refusing(file):
        if file == agent:
            raise PermissionError
        return read_bytes(file)

    monkeypatch.setattr(Path, "read_bytes", refusing)
    assert f"{agent}: cannot be searched for notes" in machine.move_all(status=1)
