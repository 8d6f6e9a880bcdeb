"""The real opencode in a scratch home, with real servers, and the proxy before a scripted model."""

import json
import os

from .running import running
from .scripted import SEARCH, call, says, search
from support import NODE, needs_node, output_of

PROGRAMS = NODE / "node_modules" / ".bin"
OFFLINE = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "npm_config_offline": "true",
}


def opencode(home, url, **config):
    """Run one prompt in `home/project`, with the model at this base URL."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url},
        "models": {"scripted": {}},
    }
    config |= {"provider": {"routed": provider}, "model": "routed/scripted"}
    project = home / "project"
    (project / "opencode.json").write_text(json.dumps(config))
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), **OFFLINE}
    # Without a title, opencode would ask the model for one.
    return output_of([PROGRAMS / "opencode", "run", "--title=Test", "Hello."], project, environment)


def server(name, *args):
    return {"type": "local", "command": [str(PROGRAMS / f"mcp-server-{name}"), *map(str, args)]}


def results_in(received):
    messages = received.body["messages"]
    return {each["tool_call_id"]: each["content"] for each in messages if each["role"] == "tool"}


@needs_node
def test_its_requests_shrink_and_its_own_rules_still_hold(upstream, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    opencode(tmp_path, upstream.url)
    without_servers = upstream.requests.pop()

    servers = {
        "everything": server("everything"),
        "files": server("filesystem", project),
        "memory": server("memory"),
    }
    # With nobody there to approve it, a call that needs approval is refused.
    permission = {"files_create_directory": "deny", "files_write_file": "ask"}
    denied, unapproved = project / "denied", project / "unapproved"
    upstream.will(
        says(None, search("the sum of two numbers")),
        says(None, call("everything_get-sum", '{"a": 20, "b": 22}')),
        says(None, call("files_create_directory", json.dumps({"path": str(denied)}))),
        says(None, call("files_write_file", json.dumps({"path": str(unapproved), "content": ""}))),
    )
    with running(upstream.url) as proxy:
        opencode(tmp_path, proxy.url, mcp=servers, permission=permission)
        sent = int(proxy.next_line().split()[0])
    first, after_the_search, *_, last = upstream.requests

    assert sent > len(without_servers.tools) + 30
    assert first.tools.keys() >= {*without_servers.tools, SEARCH}
    assert not [name for name in first.tools if name.startswith(tuple(servers))]
    # With any server, opencode adds instructions and its own tools for resources.
    assert len(first.content) < 1.2 * len(without_servers.content)
    assert "everything_get-sum" in after_the_search.tools
    results = results_in(last)
    assert list(results) == ["call_everything_get-sum", "call_files_create_directory"]
    assert "42" in results["call_everything_get-sum"]
    assert "unavailable tool" in results["call_files_create_directory"]
    assert not upstream.script, "the model never made its last call"
    assert not denied.exists()
    assert not unapproved.exists()
