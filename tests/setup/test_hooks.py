"""Setup installs the hooks, and the one for approvals allows no more than the user's rules do."""

import os
import subprocess
import sys

import pytest

from mcp_router.files.reader import read_document
from mcp_router.hosts.mcp import hooks

from live import value

SETTINGS, LOCAL = ".claude/settings.json", "app/.claude/settings.local.json"
MANAGED = "../system/managed-settings.json"
MINE = '{\n  // mine\n  "hooks": {"UserPromptSubmit": [{"hooks": [{"command": "date"}]}]}\n}\n'


def test_the_hooks_are_shown_installed_and_taken_out(machine):
    machine.claude({"office": machine.server("fax")})
    settings = machine.write(SETTINGS, MINE)
    assert f"Hooks in {settings}: UserPromptSubmit, PreToolUse" in machine.run("setup")
    assert settings.read_text() == MINE
    machine.run("setup", "--apply")
    machine.run("setup", "--apply")
    installed = read_document(settings)["hooks"]
    tools = {event: [g["hooks"][0].get("tool") for g in installed[event]] for event in installed}
    assert tools == {
        "UserPromptSubmit": [None, "mcp_suggest_tools"],
        "PreToolUse": ["mcp_approve_call"],
    }
    machine.run("setup", "--undo")
    assert settings.read_text() == MINE


def test_no_hooks_takes_them_out_and_is_remembered(machine):
    machine.claude({"office": machine.server("fax")})
    machine.run("setup", "--apply")
    assert "approval tool by tool" in machine.run("setup", "--apply", "--no-hooks")
    machine.run("setup", "--apply")
    assert not (machine.home / SETTINGS).exists()


def test_a_projects_gateway_has_its_hooks_in_that_project_alone(machine):
    machine.claude(app={"office": machine.server("fax")})
    machine.run("setup", "--apply")
    assert [(machine.home / name).exists() for name in (SETTINGS, LOCAL)] == [False, True]
    machine.run("setup", "--undo")
    assert not (machine.home / LOCAL).exists()


def test_a_project_that_is_gone_is_not_made_anew_for_its_hooks(machine):
    machine.claude(old={"office": machine.server("fax")})
    machine.run("setup", "--apply")
    (machine.home / "old").rename(machine.home / "new")
    machine.run("setup", "--apply")
    assert not (machine.home / "old").exists()


def test_it_warns_when_the_executor_is_allowed_as_a_whole(machine):
    machine.claude({"office": machine.server("fax")})
    assert "Warning" not in machine.run("setup")
    machine.write(SETTINGS, allow("mcp__router"))
    assert "allows mcp_execute_tool as a whole" in machine.run("setup")


def allow(*rules, **others):
    return {"permissions": {"allow": rules, **others}}


@pytest.fixture
def approved(machine, monkeypatch):
    """Tells which of three tools the hook lets run unasked. `flags` are the assistant's."""
    read = {"name": "read", "annotations": {"readOnlyHint": True}}
    file = machine.claude({"git": machine.server(read, "push"), "github": machine.server("merge")})
    machine.run("setup", "--apply")

    def approved(mode="default", flags=(), executor="mcp_execute_tool"):
        waiting = [sys.executable, "-S", "-c", "print(flush=True); open(0).read()", *flags]
        with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as assistant:
            assistant.stdout.readline()
            monkeypatch.setattr(os, "getppid", lambda: assistant.pid)
            hooks._assistant_has_own_rules.cache_clear()
            return {tool for tool in ("read", "push", "merge") if allows(tool, mode, executor)}

    def allows(tool, mode, executor):
        given = {"tool_input": {"tool_name": tool, "args": {}}, "permission_mode": mode}
        name = f"mcp__router__{executor}"
        output = value(gateway.call("mcp_approve_call", tool_name=name, **given))
        assert not output or output["hookSpecificOutput"]["permissionDecision"] == "allow"
        return bool(output)

    with machine.gateway(machine.listed(file)["router"]) as gateway:
        yield approved
    hooks._assistant_has_own_rules.cache_clear()


def test_it_allows_just_what_the_rules_would_have(machine, approved):
    watched = {"hooks": {"PreToolUse": [{"matcher": "mcp__git__push", "hooks": []}]}}
    for settings, tools in [
        ({}, set()),
        (allow("mcp__git__push"), {"push"}),
        (allow("mcp__git"), {"read", "push"}),
        (allow("mcp__git__*", "mcp__github__m*"), {"read", "push", "merge"}),
        (allow("*", "mcp__*", "mcp__git*", "mcp__GIT__push", "mcp__git__push(a:b)"), set()),
        (allow("mcp__git", ask=["mcp__git__push"]), {"read"}),
        (allow("mcp__git", ask=["mcp__*"]), set()),
        (allow("mcp__git", deny=["mcp__git__push"]), {"read"}),
        (allow("mcp__git") | watched, {"read"}),
        ('{"permissions": {"allow": ["mcp__git"]', set()),
    ]:
        machine.write(SETTINGS, settings)
        assert approved() == tools, settings


def test_searching_needs_no_approval(approved):
    for tool in ("mcp_search_tools", "mcp_search_tool_regex", "mcp_get_tool_schema"):
        assert approved(executor=tool)


def test_it_minds_the_mode_and_the_assistants_flags(machine, approved):
    machine.write(SETTINGS, allow("mcp__git"))
    assert approved("acceptEdits", flags=["--print", "--resume"]) == {"read", "push"}
    assert approved("plan") == {"read"}
    assert approved("${permission_mode}") == set()
    for flag in (
        "--disallowedTools",
        "--settings=a.json",
        "--agents",
        "--plugin-dir",
        "--restricted",
    ):
        assert approved(flags=[flag]) == set(), flag


def test_it_minds_managed_policy_and_trust(machine, approved):
    machine.write(LOCAL, allow("mcp__git__push"))
    assert approved() == set()
    trusted = {str(machine.project): {"hasTrustDialogAccepted": True}}
    machine.edit(machine.home / ".claude.json", lambda d: d.update(projects=trusted))
    assert approved() == {"push"}
    machine.write(SETTINGS, allow("mcp__git__read"))
    machine.write(MANAGED, allow("mcp__github") | {"allowManagedPermissionRulesOnly": True})
    assert approved() == {"merge"}
