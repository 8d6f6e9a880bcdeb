"""There and back with the real assistants, each in a scratch home and with a scripted model."""

import json
import os
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from claude import Claude, needs_claude
from live import real_servers
from support import COMMAND, NODE, needs_node

CODEX = Path(os.environ.get("MCP_ROUTER_CODEX") or NODE / "node_modules" / ".bin" / "codex")
needs_codex = pytest.mark.skipif(
    not CODEX.exists(), reason="needs npm's @openai/codex in tests/node, or MCP_ROUTER_CODEX"
)


def output_of(command, folder, environment):
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_node
@needs_claude
def test_claude_code(tmp_path):
    home, project = tmp_path / "home", tmp_path / "app"
    claude = Claude(home, project, FROM_THE_SHELL="inherited")
    (project / "notes.txt").write_text("milk")
    for name, entry in real_servers(project).items():
        scope = ["--scope", "user"] * (name == "everything")
        claude.run("mcp", "add", *scope, name, "--", entry["command"], *entry["args"])
    rules = {"permissions": {"deny": ["mcp__filesystem__write_file"]}}
    (home / ".claude" / "settings.json").write_text(json.dumps(rules))

    def lists():
        document = json.loads((home / ".claude.json").read_text())
        return document["mcpServers"], document["projects"][str(project)]["mcpServers"]

    def call(tool, **args):
        return "mcp__router__mcp_execute_tool", {"tool_name": tool, "args": args}

    before = lists()
    output_of([*COMMAND, "setup", "--apply"], project, claude.environment)
    chat = claude.chat(
        ("mcp__router__mcp_search_tools", {"query": "what is in this folder?"}),
        call("filesystem__list_directory", path=str(project)),
        call("everything__get-env"),
        call("filesystem__write_file", path=str(project / "notes.txt"), content="gone"),
        flags=["--allowedTools", "mcp__router"],
    )
    found, listed, environment, denied = chat.results
    assert {name.split("__")[1] for name in chat.tools if name.startswith("mcp__")} == {"router"}
    assert "filesystem__list_directory" in found.text
    assert "notes.txt" in listed.text
    assert json.loads(environment.text)["FROM_THE_SHELL"] == "inherited"
    assert (denied.is_error, (project / "notes.txt").read_text()) == (True, "milk")

    # The model does as the skill says, and the user has approved nothing.
    skill = home / ".claude" / "skills" / "mcp-router" / "SKILL.md"
    command = re.search(r"`([^`]+ select) ", skill.read_text())[1]
    turn = ("Bash", {"command": f"{command} -- 'read a text file'"})
    chat = claude.chat(turn, prompt="/mcp-router read a text file")
    assert "<query>read a text file</query>" in chat.prompt
    assert "filesystem/read_text_file" in chat.results[0].text

    output_of([*COMMAND, "setup", "--undo"], project, claude.environment)
    assert lists() == before
    assert not skill.exists()
    assert "Connected" in claude.run("mcp", "get", "filesystem")


@needs_node
@needs_codex
def test_codex(tmp_path):
    config = tmp_path / ".codex" / "config.toml"
    config.parent.mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "A_TOKEN": "passed-on"}
    calls = [
        ("mcp_search_tools", {"query": "add two numbers"}),
        ("mcp_execute_read_only_tool", {"tool_name": "everything__get-env", "args": {}}),
    ]
    with _responses_api(calls) as (url, requests):
        config.write_text(_OFFLINE.format(url=url))
        for name, entry in real_servers(tmp_path).items():
            words = [CODEX, "mcp", "add", name, "--", entry["command"], *entry["args"]]
            output_of(words, tmp_path, environment)
        header = "[mcp_servers.everything]\n"
        before = config.read_text().replace(header, f'{header}env_vars = ["A_TOKEN"] # mine\n')
        config.write_text(before)
        output_of([*COMMAND, "setup", "--apply"], tmp_path, environment)
        listed = json.loads(output_of([CODEX, "mcp", "list", "--json"], tmp_path, environment))
        assert [server["name"] for server in listed] == ["router"]
        output_of([CODEX, "exec", "--skip-git-repo-check", "Go."], tmp_path, environment)
    items = [item for request in requests for item in request["input"]]
    results = {i["call_id"]: str(i["output"]) for i in items if i["type"] == "function_call_output"}
    assert "everything__get-sum" in results["call_1"]
    assert "passed-on" in results["call_2"]
    output_of([*COMMAND, "setup", "--undo"], tmp_path, environment)
    assert config.read_text() == before


_OFFLINE = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false}}
model_providers.scripted = {{name = "scripted", base_url = "{url}", wire_api = "responses"}}
"""


@contextmanager
def _responses_api(calls):
    """A model that makes one call to the gateway a turn. Yields its URL and what it was sent."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            turn, response = len(requests), {"id": f"response_{len(requests)}"}
            item = {"type": "message", "role": "assistant", "content": []}
            if turn <= len(calls):
                name, arguments = calls[turn - 1]
                item = {"type": "function_call", "call_id": f"call_{turn}", "name": name}
                item |= {"namespace": "mcp__router", "arguments": json.dumps(arguments)}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in (
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": response},
            ):
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
