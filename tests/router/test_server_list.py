import os
from base64 import b64encode
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import InputError
from mcp_router.router import MultiSessionClient
from mcp_router.servers import entry_keys
from mcp_router.servers.config import load, read_servers
from mcp_router.servers.options import read_options

from support import json_values

ENTRY = {"command": "run", "args": ["--port", 8], "env": {"KEY": "${KEY}"}}


@pytest.fixture
def servers(write, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret-value")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)

    def servers(content, name="mcp.json"):
        file = write(name, content)
        return load(file).servers

    return servers


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("claude.json", {"mcpServers": {"s": ENTRY | {"cwd": None, "autoApprove": []}}}),
        ("vscode.json", {"inputs": [], "servers": {"s": ENTRY | {"type": "stdio"}}}),
        ("zed.json", {"context_servers": {"s": ENTRY, "extension": {"settings": {}}}}),
        (
            "zed.json",
            {"context_servers": {"s": {"command": ENTRY | {"path": "run", "command": None}}}},
        ),
        ("nodecode.jsonc", {"mcp": {"servers": {"s": ENTRY | {"transport": {"type": "stdio"}}}}}),
        ("gemini.json", {"mcpServers": {"s": ENTRY}, "mcp": {}, "extensions": {"disabled": []}}),
        (
            "opencode.json",
            {
                "mcp": {
                    "s": {
                        "type": "local",
                        "command": ["run", "--port", "8"],
                        "environment": {"KEY": "{env:KEY}"},
                    }
                }
            },
        ),
        ("hermes.yaml", "mcp_servers:\n  s: {command: run, args: [--port, 8], env: {KEY: $KEY}}"),
        (
            "goose.yaml",
            "extensions:\n  developer: {type: builtin, enabled: true}\n"
            "  s: {type: stdio, cmd: run, args: [--port, 8], env_keys: [KEY], available_tools: []}",
        ),
        (
            "codex.toml",
            '[mcp_servers.s]\ncommand = "run"\nargs = ["--port", 8]\n'
            'env_vars = [{name = "KEY"}, "UNSET"]',
        ),
    ],
)
def test_every_clients_shape(servers, name, content):
    [spec] = servers(content, name).values()
    assert (spec.type, spec.command, spec.args) == ("stdio", "run", ("--port", "8"))
    assert spec.env == {"KEY": "s3cret-value"}
    assert spec.offers("anything")
    assert spec.ignored == ()
    assert "KEY" not in spec.inherited
    assert "s3cret" not in repr(spec)


def test_a_server_inherits_only_what_gets_it_past_a_proxy(servers, monkeypatch):
    network = {"https_proxy": "http://127.0.0.1:3128", "NODE_EXTRA_CA_CERTS": "company.pem"}
    monkeypatch.setattr(os, "environ", {"KEY": "s3cret-value", "OTHER": "private", **network})
    assert servers({"mcpServers": {"s": ENTRY}})["s"].inherited == network


@pytest.mark.parametrize(
    ("entry", "kind"),
    [
        ({"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${KEY}"}}, "http"),
        ({"url": "https://example.com/sse?a=b", "bearer_token_env_var": "KEY"}, "sse"),
        ({"httpUrl": "https://example.com/sse", "bearer_token_env_var": "KEY"}, "http"),
        ({"type": "streamableHttp", "url": "http://a/sse", "bearer_token_env_var": "KEY"}, "http"),
    ],
)
def test_remote_servers(servers, entry, kind):
    spec = servers({"mcpServers": {"s": entry}})["s"]
    assert (spec.type, spec.headers) == (kind, {"Authorization": "Bearer s3cret-value"})


def test_variables(servers, tmp_path):
    args = ["${env:KEY}", "${UNSET:-a b}", "${EMPTY:-c}", "${EMPTY}", "$KEY", "${workspaceFolder}"]
    spec = servers({"servers": {"s": {"command": "run", "args": args}}}, ".vscode/mcp.json")["s"]
    assert spec.args == ("s3cret-value", "a b", "c", "", "$KEY", str(tmp_path))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder. The lists are in the home folder around it."""
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    monkeypatch.setenv("HOME", str(tmp_path))
    return Path.cwd()


@pytest.mark.parametrize("name", ["servers.json", ".cursor/mcp.json"])
def test_the_workspace_is_the_project_and_never_the_home_folder(
    servers, project, monkeypatch, name
):
    args = ["${workspaceFolder}${pathSeparator}a", "${workspaceFolderBasename}", "~/b", "c~"]
    listed = {"mcpServers": {"s": {"command": "run", "args": args}}}
    expected = (str(project / "a"), "app", f"{project.parent}/b", "c~")
    assert servers(listed, name)["s"].args == expected
    monkeypatch.chdir(project.parent)
    assert "which is no project" in servers(listed, name)["s"].problem


@pytest.mark.parametrize(
    ("name", "start"),
    [("app/.vscode/mcp.json", "app"), ("x/.gemini/settings.json", "x"), ("x/list.json", "x")],
)
def test_relative_paths(servers, project, write, name, start):
    write(f"{start}/.env", "\ufeff# keys\r\nexport A='from file'\r\nB=lost\r\n")
    entry = {"command": "run", "cwd": "sub", "envFile": ".env", "env": {"B": "${A}!"}}
    spec = servers({"mcpServers": {"s": entry}}, name)["s"]
    assert spec.cwd == str(project.parent / start / "sub")
    assert spec.env == {"A": "from file", "B": "from file!"}


def test_variables_in_env_and_from_it(servers):
    env = {"AUTH": "Bearer $KEY", "PRICE": "5$UNSET"}
    entry = {"command": "run", "args": ["Authorization:${AUTH}", "$KEY"], "env": env}
    spec = servers({"mcpServers": {"s": entry}})["s"]
    assert spec.env == {"AUTH": "Bearer s3cret-value", "PRICE": "5$UNSET"}
    assert spec.args == ("Authorization:Bearer s3cret-value", "$KEY")
    assert (
        servers({"mcpServers": {"s": entry}}, ".gemini/settings.json")["s"].args[1]
        == "s3cret-value"
    )
    codex = servers('[mcp_servers.s]\ncommand = "sh"\nargs = ["${UNSET}"]', "config.toml")
    assert codex["s"].args == ("${UNSET}",)


@pytest.mark.parametrize(
    ("name", "key", "entry", "seconds"),
    [
        (".gemini/settings.json", "mcpServers", {"timeout": 500}, (0.5, 0.5)),
        ("cline_mcp_settings.json", "mcpServers", {"timeout": 3600}, (None, 3600)),
        ("copy.json", "mcpServers", {"timeout": 60}, (None, 60)),
        ("copy.json", "mcpServers", {"timeout": 60_000}, (None, 60)),
        ("copy.json", "mcpServers", {"timeout": 0}, (None, None)),
        ("zed.json", "context_servers", {"timeout": 1200}, (None, 1200)),
        ("config.yaml", "mcp_servers", {"timeout": 9, "connect_timeout": 4}, (4, 9)),
        ("a.json", "mcp_servers", {"startup_timeout_ms": 4000, "tool_timeout_sec": 9}, (4, 9)),
    ],
)
def test_timeouts(servers, name, key, entry, seconds):
    spec = servers({key: {"s": ENTRY | entry}}, name)["s"]
    assert (spec.start_timeout, spec.call_timeout) == seconds


@pytest.mark.parametrize(
    ("name", "key", "entry", "expected"),
    [
        ("a.json", "mcpServers", {}, ("http://a/", "http", True)),
        ("a.json", "mcpServers", {"type": "http"}, ("http://a/", "http", False)),
        ("a.json", "mcpServers", {"httpUrl": "http://b/"}, ("http://b/", "http", False)),
        ("a.json", "servers", {"type": "http"}, ("http://a/", "http", True)),
        ("cline_mcp_settings.json", "mcpServers", {}, ("http://a/", "sse", False)),
    ],
)
def test_transports(servers, name, key, entry, expected):
    spec = servers({key: {"s": entry | {"url": "http://a/"}}}, name)["s"]
    assert (spec.url, spec.type, spec.type_guessed) == expected


def test_claude_codes_projects(servers, project, write, monkeypatch):
    here = {
        "mcpServers": {"local": ENTRY, "both": {"command": "own"}},
        "disabledMcpServers": ["off"],
    }
    projects = {str(project): here, str(project.parent): {"mcpServers": {"at-home": ENTRY}}}
    listed = {"mcpServers": dict.fromkeys(["user", "both", "off"], ENTRY), "projects": projects}
    specs = servers(listed, ".claude.json")
    assert (specs.keys(), specs["both"].command) == ({"user", "both", "local"}, "own")
    worktree = write("tree/.git", f"gitdir: {project}/.git/worktrees/tree\n").parent
    monkeypatch.chdir(worktree)
    assert servers(listed, ".claude.json").keys() == {"user", "both", "local"}
    monkeypatch.chdir(write("elsewhere/file", "").parent)
    assert servers(listed, ".claude.json").keys() == {"user", "both", "off"}


def test_restrictions_add_up(servers):
    lists = {
        "includeTools": ["git_*", "log(a, b)", "diff"],
        "enabled_tools": ["git_*", "log", "show", "typo"],
        "excludeTools": ["git_push"],
        "disabledTools": ["GIT_RE*"],
    }
    document = {
        "mcpServers": dict.fromkeys(["git", "excluded", "unlisted", "off"], ENTRY | lists),
        "mcp": {"allowed": ["git", "excluded", "off"], "excluded": ["excluded"]},
        "disabledMcpServers": ["off"],
        "tool-router": {"exclude_tools": ["git/git_gc"]},
    }
    [spec] = servers(document).values()
    tools = ["git_add", "git_push", "git_reset", "git_gc", "log", "diff", "show"]
    assert list(filter(spec.offers, tools)) == ["git_add", "log"]
    assert spec.unmatched(tools) == ["typo"]


@pytest.mark.parametrize("name", ["exclude_tools", "excludeTools", "tool-router"])
def test_an_exclusion_among_the_servers_is_refused(servers, name):
    with pytest.raises(InputError, match="is no server"):
        servers({"mcpServers": {"s": ENTRY, name: {"exclude_tools": ["a"]}}})


def test_a_key_that_we_do_not_honour_is_named(servers, caplog):
    entry = {"url": "http://a", "autoApprove": ["x"], "description": "y", "trust": False}
    entry["oauth"] = {"clientId": "me", "scopes": "a b", "tokenUrl": "z"}
    oauth = servers({"mcpServers": {"s": entry}})["s"].oauth
    assert (oauth.client_id, oauth.scopes) == ("me", ("a", "b"))
    assert caplog.messages == [
        "server 's': the gateway does not honour autoApprove, oauth.tokenUrl"
    ]


@pytest.mark.parametrize(
    "entry",
    [
        {"args": ["--api-key", "open sesame"]},
        {"args": ["--password=sesame"]},
        {"args": ["-c", "serve --token sesame"]},
        {"args": ["-e", "API_KEY=sesame"]},
        {"args": ["--header", "Authorization: Bearer sesame"]},
        {"args": ["postgres://me:sesame@db/app"]},
        {"args": ["sk-42sesame42"]},
        {"env": {"DATABASE": "postgres://me:ses%61me@db/app"}},
        {"env": {"DATABASE": "Server=db;Password=sesame;"}},
        {"env": {"HEADERS": '{"Authorization": "Bearer sesame", "Version": "1"}'}},
        {"url": "https://sesame@example.com/mcp"},
        {"url": "https://example.com/mcp?k=sesame&v=1"},
        {"url": "https://example.com/s/sk-42sesame42/mcp"},
        {"url": "https://example.com", "oauth": {"clientSecret": "sesame"}},
    ],
)
def test_a_secret_is_masked_wherever_it_was_written(servers, entry):
    spec = servers({"mcpServers": {"s": entry if "url" in entry else {"command": "a"} | entry}})[
        "s"
    ]
    secret = next(
        text
        for text in ("open sesame", "sk-42sesame42", "sesame")
        if text in repr(entry).replace("%61", "a")
    )
    assert spec.masked(f"refused {secret}.") == "refused ***."


@pytest.mark.parametrize(
    ("written", "sent"),
    [("me:sesame", b"me:sesame"), ("me:open%20sesame", b"me:open sesame"), ("sesame", b"sesame:")],
)
def test_basic_credentials_made_from_a_url_are_masked(servers, written, sent):
    spec = servers({"mcpServers": {"s": {"url": f"https://{written}@example.com/mcp"}}})["s"]
    assert spec.masked(f"refused Basic {b64encode(sent).decode()}.") == "refused Basic ***."


def test_folders_and_packages_are_no_secrets(servers):
    args = ["-y", "@scope/server-v2-files", "mcp-server-git", "--root", "/home/me/project2024"]
    assert servers({"mcpServers": {"s": {"command": "npx", "args": args}}})["s"].secrets() == []


KEYS = [key.partition(".")[0] for keys in entry_keys.SPELLINGS.values() for key in keys]


@given(
    st.dictionaries(
        st.sampled_from([*KEYS, "tools", "excludeTools", "enabled"]), json_values, max_size=3
    )
)
def test_no_entry_raises(entry):
    for spec in read_servers({"s": {"command": "run"} | entry}, Path("/nowhere")).values():
        assert spec.problem or spec.command or spec.url
        assert spec.masked("") == ""


def test_disabled_entries_are_skipped_unread(servers):
    off = {"a": {"disabled": True, "command": "${UNSET}"}, "b": {"enabled": "false"}}
    assert servers({"mcpServers": off}) == {}


def test_the_gateway_does_not_start_itself(servers, tmp_path):
    def gateway(name):
        return {"command": "mcp-router", "args": ["gateway", "--config", str(tmp_path / name)]}

    listed = {"me": gateway("mcp.json"), "another": gateway("other.json")}
    assert list(servers({"mcpServers": listed})) == ["another"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "${UNSET}"}, "the environment variable 'UNSET' is not set"),
        ({"command": "a", "env": {"K": "${input:key}"}}, "only VS Code can ask for 'input:key'"),
        ({"args": []}, "needs a command or a url"),
        ({"url": "example.com/?key=s3cret"}, "url: should start with http"),
        ({"url": "http://[s3cret/"}, "url: should start with http"),
        (
            {"url": "http://a", "headers": {"K": "s3cret\r\nX: 1"}},
            "headers.K: should be ASCII text",
        ),
        ({"command": "a", "env": {"K": ["s3cret"]}}, "env.K: should be a valid string"),
        ({"command": "a", "env": ["K=s3cret"]}, "env and headers should be objects"),
        ({"command": "a", "disabled": "perhaps"}, "disabled: should be true or false"),
        ("npx s3cret", "should be an object"),
        ({"type": "ws", "url": "wss://a"}, "type: should be 'stdio', 'http' or 'sse'"),
        ({"command": "a", "sandboxEnabled": True}, "sandboxEnabled: only its own assistant"),
        ({"command": "a", "exclude_tools": ["x"]}, "'exclude_tools' has no effect in an entry"),
        ({"command": "a", "allowedTools": ["x"]}, "'allowedTools' has no effect in an entry"),
        ({"command": "a", "allowedTools": []}, "'allowedTools' has no effect in an entry"),
        ({"command": "a", "excludeTools": {"x": True}}, "excludeTools: should be a list of names"),
        ({"command": "a", "tools": {"x": False}}, "'tools.x' has no effect in an entry"),
        ({"command": "a", "tools": {"x": {"enabled": False}}}, "'tools.x' has no effect"),
        ({"command": "a", "timeout": "long"}, "timeout: should be a valid number"),
        ({"command": "a", "envFile": "/nowhere/.env"}, "/nowhere/.env cannot be read"),
    ],
)
def test_a_faulty_entry_costs_one_server_and_shows_no_secret(servers, entry, message):
    specs = servers({"mcpServers": {"s": entry, "sound": ENTRY}})
    assert specs["s"].problem.startswith(message)
    assert "s3cret" not in specs["s"].problem
    assert not specs["sound"].problem


def test_a_file_without_a_list(write):
    with pytest.raises(InputError, match="has no server list"):
        MultiSessionClient.from_config(write("mcp.json", {"mcpservers": {}}))


def test_options_in_either_case_style(tmp_path):
    section = {"maxTools": "5", "call_timeout": 2, "excludeTools": "a*", "strategy": None}
    options = read_options({"tool-router": section}, tmp_path)
    assert (options.max_tools, options.call_timeout, options.exclude_tools) == (5, 2, ("a*",))
    assert options.strategy == "search"
    with pytest.raises(InputError, match="Did you mean 'exclude_tools'"):
        read_options({"tool-router": {"excludeTool": ["a"]}}, tmp_path)
    with pytest.raises(InputError, match="maxTools"):
        read_options({"tool-router": {"maxTools": 1, "max_tools": 2}}, tmp_path)
