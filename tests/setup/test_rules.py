"""No restriction of an assistant's is lost by the move."""

import pytest

from mcp_router.files.reader import read_document

from live import unruly

FAX, TELEX = unruly("+fax"), unruly("+telex")


def test_deny_rules_become_exclusions_where_they_apply(machine):
    both = unruly("+fax", "+telex", "+radio")
    file = machine.claude({"my.office": both, "wire": TELEX}, app={}, other={})
    machine.write(
        ".claude/settings.json", {"permissions": {"deny": ["mcp__my_office__fax", "Web*"]}}
    )
    machine.write("app/.claude/settings.local.json", {"permissions": {"deny": ["mcp__*__tel*"]}})
    other = str(machine.home / "other")
    machine.edit(file, lambda d: d["projects"][other].update(disabledMcpServers=["wire"]))
    machine.run("setup", "--apply")
    gateway, named = machine.listed(file)["router"], {"fax", "telex", "radio"}
    (machine.project / ".git").mkdir()
    (machine.project / "src").mkdir()
    here = machine.served(gateway, machine.project / "src")
    assert (here["my.office"] & named, here["wire"] & named) == ({"radio"}, set())
    there = machine.served(gateway, other)
    assert (list(there), there["my.office"] & named) == (["my.office"], {"telex", "radio"})


def test_a_project_that_comes_later_has_its_deny_rules_honoured(machine):
    file = machine.claude({"office": unruly("+fax", "+telex")})
    machine.run("setup", "--apply")
    machine.write("clone/.claude/settings.json", {"permissions": {"deny": ["mcp__office__fax"]}})
    served = machine.served(machine.listed(file)["router"], machine.home / "clone")
    assert served["office"] & {"fax", "telex"} == {"telex"}


def settings(**keys):
    return {".claude/settings.json": keys}


@pytest.mark.parametrize(
    ("entry", "files", "reason"),
    [
        (unruly("doomed"), {}, ""),
        (
            {"command": "${UNSET_HERE}"},
            {},
            "[Errno 2] No such file or directory: '${{UNSET_HERE}}'",
        ),
        (FAX | {"disabled": True}, {}, "it is turned off"),
        (FAX | {"sandboxEnabled": True}, {}, "sandboxEnabled: only its own assistant"),
        (FAX | {"alwaysLoad": True}, {}, "the gateway does not honour alwaysLoad"),
        ({"command": "mcp-router", "args": ["serve"]}, {}, "it is MCP Router itself"),
        (FAX, settings(permissions={"deny": ["mcp__office"]}), "it has no tools to route"),
        (FAX, settings(permissions={"deny": ["mcp__office__fax(to:*)"]}), "a rule in"),
        (FAX, settings(permissions={"ask": ["mcp__office__fax"]}), "a rule in"),
        (FAX, settings(permissions={"ask": ["mcp__*__fax"]}), "a rule in"),
        (FAX, settings(hooks={"PreToolUse": [{"matcher": "mcp__.*__fa.*"}]}), "a rule in"),
        (FAX, {"app/.claude/agents/a.md": "disallowedTools: mcp__office__fax"}, "a rule in"),
        (
            FAX,
            {"app/.mcp.json": {"mcpServers": {"office": TELEX}}},
            "{app} has a server of the same",
        ),
    ],
)
def test_a_server_that_would_lose_something_stays(machine, entry, files, reason):
    file = machine.claude({"office": entry, "wire": TELEX})
    for name, content in files.items():
        machine.write(name, content)
    assert f"stays: {reason.format(app=machine.project)}" in machine.run("setup", "--apply")
    assert machine.listed(file).keys() == {"office", "router"}
    assert list(machine.served(machine.listed(file)["router"])) == ["wire"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({".claude/settings.json": '{"permissions": '}, "rules cannot be read"),
        (settings(deniedMcpServers=[{"serverName": "office"}]), "decides which servers may run"),
    ],
)
def test_nothing_moves_past_rules_that_we_cannot_follow(machine, files, reason):
    file = machine.claude({"office": FAX})
    for name, content in files.items():
        machine.write(name, content)
    assert reason in machine.run("setup", "--apply")
    assert machine.listed(file) == {"office": FAX}


def test_a_list_of_allowed_servers_is_not_widened(machine):
    listed = {"mcpServers": {"office": FAX, "wire": TELEX}, "mcp": {"allowed": ["office"]}}
    file = machine.write(".gemini/settings.json", listed)
    assert 'does not have "router"' in machine.run("setup", "--apply")
    assert read_document(file) == listed
    machine.edit(file, lambda document: document["mcp"]["allowed"].append("router"))
    machine.run("setup", "--apply")
    assert list(machine.served(machine.listed(file)["router"])) == ["office"]
