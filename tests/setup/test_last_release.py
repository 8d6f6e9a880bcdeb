"""A setup that release 0b70e46 made. The files are as it wrote them, but for the paths."""

import pytest

from mcp_router.files.reader import read_document

from live import text

CODEX = """\
# mine

[mcp_servers.router]
required = true
startup_timeout_sec = 30
command = "/old/bin/mcp-router"
args = [
    "gateway",
    "--config",
    "{config}",
]

[mcp_servers.router.env]
MCP_ROUTER_LIST = "{file}"
"""


@pytest.fixture
def office(machine):
    """The entry of the server that was moved out of each list."""
    office, app = machine.server("fax", "telex"), str(machine.project)
    claude, codex = machine.home / ".claude.json", machine.home / ".codex/config.toml"

    def gateway(**env):
        entry = {"type": "stdio", "alwaysLoad": True, "command": "/old/bin/mcp-router"}
        entry["args"] = ["gateway", "--config", str(machine.config)]
        return {"router": entry | {"env": {"MCP_ROUTER_LIST": str(claude), **env}}}

    machine.claude(gateway(), app=gateway(MCP_ROUTER_PROJECT=app))
    machine.write(codex, CODEX.format(config=machine.config, file=codex))
    machine.write(".claude/settings.json", {"permissions": {"deny": ["mcp__office__telex"]}})
    lists = [
        {
            "assistant": "claude-code",
            "file": str(claude),
            "key": ["mcpServers"],
            "servers": {"office": office},
            "edited": True,
            "exclude_tools": ["office/telex"],
            "snapshots": "snapshots/claude-code-20af1df0",
        },
        {
            "assistant": "claude-code",
            "file": str(claude),
            "key": ["projects", app, "mcpServers"],
            "project": app,
            "servers": {"wire": office},
            "edited": True,
            "exclude_tools": ["office/telex"],
            "snapshots": "snapshots/claude-code-02ae5c4f",
        },
        {
            "assistant": "codex",
            "file": str(codex),
            "key": ["mcp_servers"],
            "servers": {"office": office},
            "edited": True,
            "snapshots": "snapshots/codex-afc8523c",
        },
    ]
    config = {
        "mcp-router": {"detail": "signature"},
        "tool-router": {"lazy": True, "read_only_executor": True},
        "server-lists": lists,
    }
    machine.write(machine.config, config)
    return office


def test_it_keeps_serving_and_undoes(machine, office):
    claude, codex = machine.home / ".claude.json", machine.home / ".codex/config.toml"
    # That release moved servers past a hook for every tool.
    blanket = {"PreToolUse": [{"matcher": "*", "hooks": [{"command": "true"}]}]}
    settings = machine.home / ".claude/settings.json"
    machine.edit(settings, lambda document: document.update(hooks=blanket))
    machine.run("setup")
    with machine.gateway(machine.listed(claude, machine.project)["router"]) as gateway:
        assert not gateway.execute("office__fax").is_error
        assert not gateway.execute("wire__telex").is_error
        assert "There is no tool" in text(gateway.execute("office__telex"))
    entry = read_document(codex)["mcp_servers"]["router"]
    assert machine.served(entry) == {"office": {"fax", "telex"}}
    machine.run("setup", "--undo")
    assert machine.listed(claude) == read_document(codex)["mcp_servers"] == {"office": office}
    assert machine.listed(claude, machine.project) == {"wire": office}
    assert "# mine" in codex.read_text()
    assert not machine.config.exists()


def test_status_misses_no_hook_that_was_never_installed(machine, office):
    shown = machine.run("status", status=1)
    assert ("which has gone" in shown, "hooks of" in shown) == (True, False)


def test_applying_again_brings_it_up_to_date(machine, office):
    claude, codex = machine.home / ".claude.json", machine.home / ".codex/config.toml"
    assert "Added hooks" in machine.run("setup", "--apply")
    entry = read_document(codex)["mcp_servers"]["router"]
    assert "required" not in entry
    assert entry["command"] != "/old/bin/mcp-router"
    assert machine.served(machine.listed(claude)["router"], machine.home) == {"office": {"fax"}}
    machine.run("setup", "--undo")
    assert read_document(codex) == {"mcp_servers": {"office": office}}
