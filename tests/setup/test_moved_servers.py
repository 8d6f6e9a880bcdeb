"""Which servers move is the user's choice, and one that has moved behaves as it did."""

import sys

import pytest
from mcp.server.auth.middleware.bearer_auth import RequireAuthMiddleware

from mcp_router.files.reader import read_document
from mcp_router.gateway.setup.syntax import nested, syntax_of
from mcp_router.servers.assistants import ASSISTANTS
from mcp_router.servers.config import load

from authority import guarded_server
from live import text, unruly_on_http, value

UI = {"name": "chart", "_meta": {"ui": {"resourceUri": "ui://chart"}}}


def write_list(machine, assistant, settings=None, **servers):
    file, key = ASSISTANTS[assistant].files()[0], ASSISTANTS[assistant].key
    document = {**(settings or {}), **nested(key, servers)}
    return machine.write(file, syntax_of(file.suffix).write(document))


def entries(file, assistant):
    return read_document(file)[ASSISTANTS[assistant].key[0]]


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
    file = write_list(machine, assistant, office=entry)
    machine.run("setup", "--apply")
    with machine.gateway(entries(file, assistant)["router"]) as gateway:
        given = value(gateway.execute("office__fax"))
    assert (given["words"], given["env"].pop("MY_PASSWORD")) == (words, words[0])
    assert given["env"].keys() == inherited


@pytest.mark.parametrize(
    ("assistant", "seconds", "unit"),
    [("claude-code", 86_400, 1000), ("gemini", 600, 1000), ("hermes", 300, 1)],
)
def test_a_call_may_take_as_long_as_it_did(machine, assistant, seconds, unit):
    hasty = machine.server("telex") | {"timeout": 20 * unit}
    file = write_list(machine, assistant, office=machine.server("fax"), wire=hasty)
    machine.run("setup", "--apply")
    servers = load(machine.config, list_file=str(file)).servers
    assert (servers["office"].call_timeout, servers["wire"].call_timeout) == (seconds, 20)
    assert entries(file, assistant)["router"]["timeout"] >= seconds * unit


def test_it_logs_in_by_its_assistants_redirect(machine):
    redirect = {"mcp_oauth_callback_port": 4321, "mcp_oauth_callback_url": "http://127.0.0.1/back"}
    with unruly_on_http() as entry:
        file = write_list(machine, "codex", redirect, office=entry)
        machine.run("setup", "--apply")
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


def test_a_server_that_wants_a_login_only_for_calls_stays(machine, monkeypatch):
    async def lets_anyone_list(guard, scope, receive, send):
        await guard.app(scope, receive, send)

    monkeypatch.setattr(RequireAuthMiddleware, "__call__", lets_anyone_list)
    with guarded_server() as authority:
        file = machine.claude({"notes": {"type": "http", "url": authority.url}})
        assert "stays: its calls may need a login" in machine.run("setup", "--apply")
    assert list(machine.listed(file)) == ["notes"]


def test_a_channel_stays(machine):
    capabilities = {"tools": {}, "experimental": {"claude/channel": {}}}
    machine.claude({"chat": machine.server("reply", capabilities=capabilities)})
    assert "stays: it is a channel" in machine.run("setup")


@pytest.mark.parametrize(("assistant", "stays"), [("vscode", True), ("cursor", False)])
def test_a_server_that_needs_an_open_folder_stays_in_vscode(machine, assistant, stays):
    entry = machine.server("fax")
    entry["args"].append("${workspaceFolder}")
    write_list(machine, assistant, office=entry)
    assert ("stays: it needs ${workspaceFolder}" in machine.run("setup")) == stays


def test_a_user_interface_keeps_a_server_only_where_it_is_shown_and_unless_told(machine):
    terminal = write_list(machine, "claude-code", github=machine.server(UI, "merge"))
    window = write_list(machine, "claude-desktop", github=machine.server(UI, "merge"))
    assert "--move NAME would move these all the same: github" in machine.run("setup", "--apply")
    assert [*machine.listed(terminal), *machine.listed(window)] == ["router", "github"]
    machine.run("setup", "--apply", "--move", "github")
    machine.run("setup", "--apply")
    assert list(machine.listed(window)) == ["router"]


def test_keep_puts_a_server_back_and_is_remembered(machine):
    office = machine.server("fax")
    file = machine.claude({"office": office, "wire": machine.server("telex")})
    assert "Did you mean 'office'?" in machine.run("setup", "--apply", "--keep", "ofice", status=2)
    machine.run("setup", "--apply")
    machine.run("setup", "--apply", "--keep", "office")
    assert "stays: you have kept it" in machine.run("setup", "--apply")
    assert machine.listed(file)["office"] == office
    assert list(machine.served(machine.listed(file)["router"])) == ["wire"]
    machine.run("setup", "--apply", "--move", "office")
    assert list(machine.listed(file)) == ["router"]


def test_a_config_that_does_not_load_takes_no_assistant_down(machine):
    file = write_list(machine, "codex", office=machine.server("fax"))
    machine.run("setup", "--apply")
    entry = entries(file, "codex")["router"]
    assert "required" not in entry
    machine.edit(machine.config, lambda d: d["mcp-router"].update(overrides="examples.jsonc"))
    with machine.gateway(entry) as gateway:
        refused = gateway.execute("office__fax")
        assert refused.is_error
        for told in (gateway.instructions, gateway.search("fax"), text(refused)):
            assert "examples.jsonc" in told
    assert "examples.jsonc" in machine.run("gateway", "--config", machine.config, status=2)


def test_it_says_what_is_gained_and_given_up(machine):
    wordy = [{"name": f"tool_{n}", "description": "Does a thing. " * 100} for n in range(10)]
    write_list(machine, "cursor", office=machine.server("fax"))
    shown = machine.run("setup")
    for words in ("little to gain", "you give up", "Setup cannot see", "in the window of cursor"):
        assert words in shown
    for assistant in ("cursor", "claude-code", "codex"):
        write_list(machine, assistant, office=machine.server(*wordy))
        shown = machine.run("setup", assistant)
        assert ("gateway saves about 3," in shown) == (assistant == "cursor")
        assert ("any other model, it saves about 3," in shown) == (assistant == "codex")
