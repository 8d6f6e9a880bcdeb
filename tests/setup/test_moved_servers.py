"""Which servers move is the user's choice, and one that has moved behaves as it did."""

import sys

import pytest
from mcp.server.auth.middleware.bearer_auth import RequireAuthMiddleware

from mcp_router.servers.assistants import ASSISTANTS
from mcp_router.servers.config import load

from authority import guarded_server
from live import text, unruly_on_http, value

UI = {"name": "chart", "_meta": {"ui": {"resourceUri": "ui://chart"}}}


@pytest.mark.parametrize(
    ("assistant", "words", "inherited"),
    [
        ("claude-code", ["pa$USER!", "hunter2", "${env:MY_TOKEN}"], {"MY_TOKEN", "MY_TEAM", "TZ"}),
        ("claude-desktop", ["pa$USER!", "${MY_TOKEN}", "${env:MY_TOKEN}"], set()),
        ("codex", ["pa$USER!", "${MY_TOKEN}", "${env:MY_TOKEN}"], {"TZ"}),
        ("cursor", ["pa$USER!", "hunter2", "hunter2"], {"MY_TOKEN", "MY_TEAM", "TZ"}),
        ("gemini", ["paann!", "hunter2", "${env:MY_TOKEN}"], {"MY_TEAM", "TZ"}),
    ],
)
def test_it_gets_the_variables_that_it_did(machine, monkeypatch, assistant, words, inherited):
    for name, held in {"USER": "ann", "MY_TOKEN": "hunter2", "MY_TEAM": "a", "TZ": "UTC"}.items():
        monkeypatch.setenv(name, held)
    entry = machine.server("fax") | {"env": {"MY_PASSWORD": "pa$USER!"}}
    entry["args"] += ["pa$USER!", "${MY_TOKEN}", "${env:MY_TOKEN}"]
    file = machine.write_list(assistant, office=entry)
    machine.move_all()
    with machine.gateway(machine.listed(file)["router"]) as gateway:
        given = value(gateway.execute("office__fax"))
    assert (given["words"], given["env"].pop("MY_PASSWORD")) == (words, words[0])
    assert given["env"].keys() == inherited


@pytest.mark.parametrize(
    ("assistant", "seconds", "unit"),
    [("claude-code", 86_400, 1000), ("gemini", 600, 1000), ("hermes", 300, 1)],
)
def test_a_call_may_take_as_long_as_it_did(machine, assistant, seconds, unit):
    hasty = machine.server("telex") | {"timeout": 20 * unit}
    file = machine.write_list(assistant, office=machine.server("fax"), wire=hasty)
    machine.move_all()
    servers = load(machine.config, list_file=str(file)).servers
    assert (servers["office"].call_timeout, servers["wire"].call_timeout) == (seconds, 20)
    assert machine.listed(file)["router"]["timeout"] >= seconds * unit


def test_it_logs_in_by_its_assistants_redirect(machine):
    redirect = {"mcp_oauth_callback_port": 4321, "mcp_oauth_callback_url": "http://127.0.0.1/back"}
    with unruly_on_http() as entry:
        file = machine.write_list("codex", redirect, office=entry)
        machine.move_all()
    oauth = load(machine.config, list_file=str(file)).servers["office"].oauth
    assert [oauth.callback_port, oauth.redirect_uri] == list(redirect.values())


@pytest.mark.parametrize(
    ("assistant", "platform", "variables", "name"),
    [
        ("cline", "linux", {}, ".cline/data/settings/cline_mcp_settings.json"),
        ("cline", "linux", {"CLINE_DIR": "c"}, "c/data/settings/cline_mcp_settings.json"),
        ("cline", "linux", {"CLINE_DATA_DIR": "d"}, "d/settings/cline_mcp_settings.json"),
        ("cline", "linux", {"CLINE_MCP_SETTINGS_PATH": "mine.json"}, "mine.json"),
        ("hermes", "win32", {"LOCALAPPDATA": "local"}, "local/hermes/config.yaml"),
        (
            "claude-desktop",
            "win32",
            {"LOCALAPPDATA": "local"},
            "local/Packages/Claude_x1/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ),
    ],
)
def test_where_a_list_is_found(machine, monkeypatch, assistant, platform, variables, name):
    file = machine.write(name, {})
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        for variable, path in variables.items():
            patch.setenv(variable, str(machine.home / path))
        found = ASSISTANTS[assistant].files()
    assert found[0] == file


def test_a_server_that_wants_a_login_only_for_calls_moves_with_a_warning(machine, monkeypatch):
    async def lets_anyone_list(guard, scope, receive, send):
        await guard.app(scope, receive, send)

    monkeypatch.setattr(RequireAuthMiddleware, "__call__", lets_anyone_list)
    with guarded_server() as authority:
        file = machine.claude({"notes": {"type": "http", "url": authority.url}})
        assert "its calls may need `mcp-router login notes`" in machine.move_all()
    assert list(machine.listed(file)) == ["router"]


def test_it_says_what_a_channel_and_an_entry_would_lose(machine):
    capabilities = {"tools": {}, "experimental": {"claude/channel": {}}}
    office = machine.server("fax") | {"alwaysLoad": True}
    machine.claude({"chat": machine.server("reply", capabilities=capabilities), "office": office})
    shown = machine.run("setup", "--move", "*")
    assert "chat changes: it is a channel" in shown
    assert "office changes: the gateway does not honour alwaysLoad" in shown


@pytest.mark.parametrize(("assistant", "warns"), [("vscode", True), ("cursor", False)])
def test_it_warns_that_vscode_would_need_an_open_folder(machine, assistant, warns):
    entry = machine.server("fax")
    entry["args"].append("${workspaceFolder}")
    machine.write_list(assistant, office=entry)
    assert ("it needs ${workspaceFolder}" in machine.run("setup", "--move", "office")) == warns


@pytest.mark.parametrize(("assistant", "warns"), [("claude-desktop", True), ("claude-code", False)])
def test_it_warns_of_what_only_a_window_has(machine, assistant, warns):
    machine.write_list(assistant, forge=machine.server(UI, "merge"))
    shown = machine.run("setup", "--move", "forge")
    assert ("it shows a user interface" in shown) == warns
    assert ("turned off in the assistant's window" in shown) == warns


def test_keep_puts_a_server_back_and_is_remembered(machine):
    office = machine.server("fax")
    file = machine.claude({"office": office, "wire": machine.server("telex")})
    machine.move_all()
    machine.run("setup", "--apply", "--keep", "office")
    assert "stays: you have kept it" in machine.move_all()
    assert machine.listed(file)["office"] == office
    assert list(machine.served(machine.listed(file)["router"])) == ["wire"]
    machine.run("setup", "--apply", "--move", "office")
    assert list(machine.listed(file)) == ["router"]


def test_a_config_that_does_not_load_takes_no_assistant_down(machine):
    file = machine.write_list("codex", office=machine.server("fax"))
    machine.move_all()
    entry = machine.listed(file)["router"]
    assert "required" not in entry
    machine.edit(machine.config, lambda d: d["mcp-router"].update(overrides="examples.jsonc"))
    with machine.gateway(entry) as gateway:
        refused = gateway.execute("office__fax")
        assert refused.is_error
        for told in (gateway.instructions, gateway.search("fax"), text(refused)):
            assert "examples.jsonc" in told
    assert "examples.jsonc" in machine.run("gateway", "--config", machine.config, status=2)
