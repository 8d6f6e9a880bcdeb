"""There and back with the real assistants, each in a scratch home and with a scripted model."""

import json
import re

import pytest

from mcp_router.core.profile import tokens_in
from mcp_router.files.reader import read_document
from mcp_router.gateway.setup.syntax import syntax_of
from mcp_router.servers.assistants import ASSISTANTS

import claude as claude_code
import codex as codex_cli
from claude import Claude, needs_claude
from codex import Codex, needs_codex
from live import real_servers
from support import COMMAND, needs_node, output_of

DEPLOYS = "tell the team in #deploys that we're live"
POST = {
    "name": "slack_post_message",
    "description": "Post a new message to a Slack channel",
    "inputSchema": {
        "type": "object",
        "properties": {"channel_id": {"type": "string"}, "text": {"type": "string"}},
        "required": ["channel_id", "text"],
    },
}
SIGNATURE = re.compile(r"slack__slack_post_message\(channel_id.*text")
# So many that their names alone cost more than the gateway.
RECORDS = [
    f"{verb}_{kind}_{noun}"
    for verb in ("get", "list", "create", "update", "archive")
    for kind in ("draft", "open", "overdue", "paid", "foreign", "recurring")
    for noun in ("invoice", "order", "quote", "refund", "receipt", "contract", "payout")
]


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


def claimed(shown):
    """The tokens that setup says each request is spared."""
    figure = re.search(r"saves (?:about ([\d,]+)|no) tokens", shown)[1]
    return int((figure or "0").replace(",", ""))


def size(request):
    """The tokens of a request that a model reads. It does not read a deferred tool."""
    tools = [tool for tool in request["tools"] if not tool.get("defer_loading")]
    rest = [request.get(key) for key in ("system", "messages", "instructions", "input")]
    text = json.dumps([tools, rest], separators=(",", ":"), ensure_ascii=False)
    return tokens_in(text.replace("\\n", "\n"))


@needs_claude
def test_claude_code_has_the_tool_ready_and_keeps_its_approvals(machine):
    # Or the first request may be sent before a server has connected.
    claude = Claude(machine.home, machine.project, CLAUDE_CODE_MCP_STARTUP_WAIT_MS="60000")
    machine.install("claude", claude_code.PROGRAM)
    slack = machine.server(POST, "slack_delete_message")
    machine.claude({"slack": slack, "books": machine.server(*RECORDS)})
    allowed = {"permissions": {"allow": ["mcp__slack__slack_post_message"]}}
    machine.write(".claude/settings.json", allowed)
    [before] = claude.chat(prompt="rename this variable").requests
    shown = machine.run("setup", "--apply")

    quiet = claude.chat(prompt="rename this variable")
    assert "UserPromptSubmit" not in quiet.prompt
    assert claimed(shown) == pytest.approx(size(before) - size(quiet.requests[0]), rel=0.2)

    def call(tool, **args):
        return "mcp__router__mcp_execute_tool", {"tool_name": tool, "args": args}

    chat = claude.chat(
        call("slack__slack_post_message", channel_id="deploys", text="We're live"),
        call("slack__slack_delete_message"),
        ("mcp__router__mcp_search_tools", {"query": "archive an overdue invoice"}),
        prompt=DEPLOYS,
    )
    first = claude_code.Chat(chat.requests[:1]).prompt
    assert SIGNATURE.search(first)
    assert "UserPromptSubmit" in first
    posted, deleted, found = chat.results
    assert (posted.is_error, "We're live" in posted.text) == (False, True)
    assert (deleted.is_error, "permission" in deleted.text) == (True, True)
    assert "books__archive_overdue_invoice" in found.text


@needs_claude
@pytest.mark.parametrize("how", ["a policy", "a switch"])
def test_setup_rolls_back_when_claude_code_shuts_the_gateway_out(machine, monkeypatch, how):
    machine.install("claude", claude_code.PROGRAM)
    entry = machine.server("fax")
    file = machine.claude({"office": entry}, app={})
    if how == "a policy":  # in a place that setup does not know of
        machine.write(".claude/settings.json", {"allowedMcpServers": [{"serverName": "office"}]})
        monkeypatch.setattr(ASSISTANTS["claude-code"], "rules", lambda files: iter(()))
    else:
        switch = {str(machine.project): {"disabledMcpServers": ["router"]}}
        machine.edit(file, lambda document: document.update(projects=switch))
    assert "`claude mcp get router`" in machine.run("setup", "--apply", status=1)
    assert machine.listed(file) == {"office": entry}
    assert not machine.config.exists()
    assert not any(b"mcp_tool" in data for data in machine.files().values())


@needs_node
@needs_codex
def test_codex(machine, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "passed-on")
    codex = Codex(machine.home, machine.project, A_TOKEN="passed-on")
    machine.install("codex", codex_cli.PROGRAM)
    servers = {"everything": real_servers(machine.project)["everything"]}
    entries = syntax_of(".toml").write({"mcp_servers": servers | {"slack": machine.server(POST)}})
    header = "[mcp_servers.everything]\n"
    written = codex.config.read_text() + entries.replace(
        header, f'{header}env_vars = ["A_TOKEN"] # mine\n'
    )
    codex.config.write_text(written)
    deferring = "--model=gpt-5.5"  # Codex defers schemas only for a model that it knows
    waiting = "--config=mcp_optional_startup_grace_ms=60000"
    [before] = codex.chat(flags=[deferring, waiting], prompt=DEPLOYS)
    shown = machine.run("setup", "--apply")
    assert list(read_document(codex.config)["mcp_servers"]) == ["router"]

    assert "type /hooks in Codex" in shown
    [untrusted] = codex.chat(flags=[deferring], prompt=DEPLOYS)
    assert not SIGNATURE.search(json.dumps(untrusted))
    assert claimed(shown) == pytest.approx(size(before) - size(untrusted), abs=200)

    requests = codex.chat(
        ("mcp_search_tools", {"query": "add two numbers"}),
        ("mcp_execute_read_only_tool", {"tool_name": "everything__get-env", "args": {}}),
        flags=["--dangerously-bypass-hook-trust"],
        prompt=DEPLOYS,
    )
    assert SIGNATURE.search(json.dumps(requests[0]))
    items = [item for request in requests for item in request["input"]]
    results = {i["call_id"]: str(i["output"]) for i in items if i["type"] == "function_call_output"}
    assert "everything__get-sum" in results["call_1"]
    assert "passed-on" in results["call_2"]
    machine.run("setup", "--undo")
    assert codex.config.read_text() == written
    assert not codex.config.with_name("hooks.json").exists()


@needs_codex
def test_no_server_joins_a_gateway_that_codex_has_turned_off(machine):
    codex = Codex(machine.home, machine.project)

    def add(name):
        entry = syntax_of(".toml").write({"mcp_servers": {name: machine.server("fax")}})
        codex.config.write_text(codex.config.read_text() + entry)

    add("office")
    machine.run("setup", "--apply")
    add("wire")
    header = "[mcp_servers.router]\n"
    codex.config.write_text(codex.config.read_text().replace(header, f"{header}enabled = false\n"))
    before = codex.config.read_bytes(), machine.config.read_bytes()
    machine.install("codex", codex_cli.PROGRAM)
    assert "Codex turns the gateway off" in machine.run("setup", "--apply", status=1)
    assert (codex.config.read_bytes(), machine.config.read_bytes()) == before
