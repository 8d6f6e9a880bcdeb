import pytest

from mcp_router import InputError
from mcp_router.files.reader import read_document
from mcp_router.router import MultiSessionClient
from mcp_router.router.config.options import read_options
from mcp_router.router.config.server_list import read_server_list

ENTRY = {"command": "run", "args": ["--port", 8], "env": {"KEY": "${KEY}"}}


@pytest.fixture
def servers(write, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret-value")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)

    def servers(content, name="mcp.json"):
        file = write(name, content)
        return read_server_list(read_document(file), file)

    return servers


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("claude.json", {"mcpServers": {"s": ENTRY | {"cwd": None, "autoApprove": []}}}),
        ("vscode.json", {"inputs": [], "servers": {"s": ENTRY | {"type": "stdio"}}}),
        ("zed.json", {"context_servers": {"s": ENTRY, "extension": {"settings": {}}}}),
        ("zed.json", {"context_servers": {"s": {"command": ENTRY | {"path": "run"}}}}),
        ("nodecode.jsonc", {"mcp": {"servers": {"s": ENTRY | {"transport": {"type": "stdio"}}}}}),
        (
            "codex.toml",
            '[mcp_servers.s]\ncommand = "run"\nargs = ["--port", 8]\nenv_vars = ["KEY"]',
        ),
    ],
)
def test_every_clients_shape(servers, name, content):
    [spec] = servers(content, name).values()
    assert (spec.type, spec.command, spec.args) == ("stdio", "run", ("--port", "8"))
    assert spec.env == {"KEY": "s3cret-value"}
    assert "s3cret" not in repr(spec)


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
