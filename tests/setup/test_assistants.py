"""There and back with the real assistants, each in a scratch home and with a scripted model."""

import json
import re

from mcp_router.gateway.setup.syntax import syntax_of

from claude import Claude, needs_claude
from codex import Codex, needs_codex
from live import real_servers
from support import COMMAND, needs_node, output_of


@needs_node
@needs_claude
def test_claude_code(tmp_path):
    home, project = tmp_path / "home", tmp_path / "app"
    claude = Claude(home, project, FROM_THE_SHELL="inherited")
    (project / "notes.txt").write_text("milk")
    for name, entry in real_servers(project).items():
        scope = ["--scope", "user"] * (name == "everything")
        claude.run("mcp", "add", *scope, name, "--", entry["command"], *entry["args"])

    def lists():
        document = json.loads((home / ".claude.json").read_text())
        return document["mcpServers"], document["projects"][str(project)]["mcpServers"]

    def call(tool, **args):
        return "mcp__router__mcp_execute_tool", {"tool_name": tool, "args": args}

    before = lists()
    output_of([*COMMAND, "setup", "--apply", "--move", "*"], project, claude.environment)
    chat = claude.chat(
        ("mcp__router__mcp_search_tools", {"query": "what is in this folder?"}),
        call("filesystem__list_directory", path=str(project)),
        call("everything__get-env"),
        flags=["--allowedTools", "mcp__router"],
    )
    found, listed, environment = chat.results
    assert {name.split("__")[1] for name in chat.tools if name.startswith("mcp__")} == {"router"}
    assert "filesystem__list_directory" in found.text
    assert "notes.txt" in listed.text
    assert json.loads(environment.text)["FROM_THE_SHELL"] == "inherited"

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
def test_codex(machine, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "passed-on")
    codex = Codex(machine.home, machine.project, A_TOKEN="passed-on")
    servers = {"everything": real_servers(machine.project)["everything"]}
    entry = syntax_of(".toml").write({"mcp_servers": servers})
    written = f'{codex.config.read_text()}{entry}env_vars = ["A_TOKEN"] # mine\n'
    written = written.replace("[mcp_servers.everything.env]\n", "")
    codex.config.write_text(written)
    machine.run("setup", "--apply", "--move", "everything")
    assert list(machine.listed(codex.config)) == ["router"]

    requests = codex.chat(
        ("mcp_search_tools", {"query": "add two numbers"}),
        ("mcp_execute_read_only_tool", {"tool_name": "everything__get-env", "args": {}}),
        # Or the first request may be sent before the gateway has connected.
        flags=["--config=mcp_optional_startup_grace_ms=60000"],
    )
    items = [item for request in requests for item in request["input"]]
    results = {i["call_id"]: str(i["output"]) for i in items if i["type"] == "function_call_output"}
    assert "everything__get-sum" in results["call_1"]
    assert "passed-on" in results["call_2"]
    machine.run("setup", "--undo")
    assert codex.config.read_text() == written
