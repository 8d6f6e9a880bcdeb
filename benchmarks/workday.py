"""Model requests and input tokens for the `workday` chats, replayed through the real Claude Code.

python benchmarks/workday.py [CHATS]

Claude Code runs in a scratch home: with its own tool search, behind the gateway, and with hooks.
Once its servers are connected it gets a greeting, which is not counted, and `/clear` opens each
chat. The quiet day keeps the messages that need no tool, and a seeded sample of the others.

The model is scripted and skips look-ups. It calls the labelled tool if the request has its schema
or signature, and otherwise first searches once, by the tool's name. Then it gives the recorded
answer. A token is four characters of the request's JSON, with no discount for a cache.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from sets import load, table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from claude import PROGRAM, Chat, Claude
from model import message_events, streaming

BUILT_IN = "built-in search"
SETUP = {BUILT_IN: [], "gateway": ["--apply", "--no-hooks"], "gateway with hooks": ["--apply"]}
STREAMING = ["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
COUNTS = ["requests", "input tokens", "searches", "tokens of wrong suggestions"]
SUGGESTION = re.compile(r"^UserPromptSubmit hook .*(?:\n[\w-]+__[\w-]+\(.*)+", re.MULTILINE)
SERVER = """
import json, sys
results = json.load(open(sys.argv[1]))
for message in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "unknown"}}
    if message["method"] in results:
        reply = {"result": results[message["method"]]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


class Model:
    """Chooses each reply from the request that it answers."""

    def __init__(self, is_direct: bool) -> None:
        self.is_direct = is_direct
        self.requests: list[dict] = []
        self.begin(None, "Hello.")

    def begin(self, tool: dict | None, answer: str) -> None:
        self.tool, self.answer, self.searches = tool, answer, 0
        self.requests.clear()

    def reply(self, request: dict) -> Iterator[dict] | None:
        if not request.get("stream"):
            return None
        calls = []
        if request.get("tools"):  # one without tools is a chore, such as naming the session
            self.requests.append(request)
            calls = self.calls()
        return message_events(request["model"], len(request["messages"]), calls, self.answer)

    def calls(self) -> list[tuple[str, dict]]:
        if not self.tool:
            return []
        name = self.tool["id"].replace("/", "__")
        if not self.is_shown(name):
            assert not self.searches, f"the search did not find {name}"
            self.searches += 1
            if self.is_direct:
                return [("ToolSearch", {"query": f"select:mcp__{name}"})]
            return [("mcp__router__mcp_search_tools", {"query": name.replace("_", " ")})]
        args = example(self.tool["inputSchema"])
        self.tool = None
        if self.is_direct:
            return [(f"mcp__{name}", args)]
        return [("mcp__router__mcp_execute_tool", {"tool_name": name, "args": args})]

    def is_shown(self, name: str) -> bool:
        if self.is_direct:  # a deferred tool is sent only once a search has loaded it
            return any(tool["name"] == f"mcp__{name}" for tool in self.requests[-1]["tools"])
        chat = Chat(self.requests)
        text = "\n".join([chat.prompt, *(result.text for result in chat.results)])
        return any(form in text for form in (f"\n{name}(", f'"{name}":"(', f'"name":"{name}"'))


def example(schema: dict) -> object:
    """A value that fits, since the gateway checks arguments."""
    if "enum" in schema:
        return schema["enum"][0]
    if "pattern" in schema:
        return next(text for text in ("KEY", "KEY-1") if re.search(schema["pattern"], text))
    if schema.get("type") == "object":
        members = schema.get("properties", {})
        return {name: example(members.get(name, {})) for name in schema.get("required", [])}
    if schema.get("type") == "array":
        return [example(schema.get("items", {}))]
    return {"integer": 1, "number": 1, "boolean": True}.get(str(schema.get("type")), "example")


def install(folder: Path, tools: list[dict], way: str) -> Claude:
    """A Claude Code that has the servers, lighter ones than `replay.py`, and may call them."""
    claude = Claude(folder / "home", folder / "project")
    listings, servers = defaultdict(list), {}
    for tool in tools:
        listed = {key: tool[key] for key in tool if key not in ("id", "server", "tokens")}
        listings[tool["server"]].append(listed)
    for name, listing in listings.items():
        hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        results = {
            "initialize": hello | {"serverInfo": {"name": name, "version": "1"}},
            "tools/list": {"tools": listing},
            "tools/call": {"content": [{"type": "text", "text": "OK"}]},
        }
        (folder / name).write_text(json.dumps(results))
        servers[name] = {"command": sys.executable, "args": ["-c", SERVER, str(folder / name)]}
    (folder / "home/.claude.json").write_text(json.dumps({"mcpServers": servers}))
    if SETUP[way]:
        command = [sys.executable, "-m", "mcp_router", "setup", *SETUP[way]]
        subprocess.check_output(command, cwd=claude.project, env=claude.environment, input=b"")
    return claude


def ask(process: subprocess.Popen, until: str, **message: object) -> dict:
    print(json.dumps(message), file=process.stdin, flush=True)
    return next(line for line in map(json.loads, process.stdout) if line["type"] == until)


def say(process: subprocess.Popen, text: str) -> None:
    result = ask(process, "result", type="user", message={"role": "user", "content": text})
    assert not result["is_error"], result


def wait_for_servers(process: subprocess.Popen) -> None:
    question = {"type": "control_request", "request_id": "1", "request": {"subtype": "mcp_status"}}
    for _ in range(60):
        time.sleep(1)
        servers = ask(process, "control_response", **question)["response"]["response"]["mcpServers"]
        if {server["status"] for server in servers} == {"connected"}:
            return
    sys.exit(f"The servers did not start: {servers}")


def replay(process: subprocess.Popen, model: Model, chat: list[dict]) -> Counter:
    """One chat's counts. A suggestion is wrong if it lacks the labelled tool, and it stays."""
    counts, seen, wrong = Counter(), 0, 0
    say(process, "/clear")
    for case in chat:
        model.begin(case["tool"], case["answer"])
        say(process, case["query"])
        sent = Chat(model.requests)
        assert not any(result.is_error for result in sent.results), sent.results[-1]
        suggestions = SUGGESTION.findall(sent.prompt)
        for text in suggestions[seen:]:
            if not any(f"\n{name.replace('/', '__')}(" in text for name in case["relevant"]):
                wrong += len(json.dumps(text, ensure_ascii=False)) / 4
        seen = len(suggestions)
        counts["searches"] += model.searches
        for request in model.requests:
            counts["requests"] += 1
            counts["input tokens"] += len(json.dumps(request, ensure_ascii=False)) / 4
            counts["tokens of wrong suggestions"] += wrong
    return counts


def measure(way: str, tools: list[dict], chats: list[list[dict]]) -> Counter:
    model, counts = Model(way == BUILT_IN), Counter()
    allowed = {"mcp__router"} | {f"mcp__{tool['server']}" for tool in tools}
    with tempfile.TemporaryDirectory() as folder, streaming(model.reply) as url:
        claude = install(Path(folder), tools, way)
        with subprocess.Popen(
            [PROGRAM, *STREAMING, "--allowedTools", *allowed],
            cwd=claude.project,
            env=claude.environment | {"ANTHROPIC_BASE_URL": url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            wait_for_servers(process)
            say(process, "Hello.")
            for chat in chats:
                counts += replay(process, model, chat)
    return counts


def chats_of(tools: list[dict], cases: list[dict]) -> list[list[dict]]:
    by_id, chats = {tool["id"]: tool for tool in tools}, []
    for case in cases:
        if "history" in case:
            chats[-1][-1]["answer"] = case["history"][-1]
        else:
            chats.append([])
        tool = by_id[case["relevant"][0]] if case["relevant"] else None
        chats[-1].append(case | {"tool": tool, "answer": "Done."})
    return chats


def quiet_day(chats: list[list[dict]]) -> list[list[dict]]:
    cases = [case for chat in chats for case in chat]
    needing = [case for case in cases if case["tool"]]
    kept = random.Random(0).sample(needing, round((len(cases) - len(needing)) / 9))
    return [[case for case in chat if not case["tool"] or case in kept] for chat in chats]


def report(title: str, tools: list[dict], chats: list[list[dict]]) -> None:
    needs = [bool(case["tool"]) for chat in chats for case in chat]
    print(f"\n{title}: {len(needs)} messages, of which {sum(needs)} need a tool.\n", flush=True)
    measured, rows = {way: measure(way, tools, chats) for way in SETUP}, []
    for way, counts in measured.items():
        changes = [f"{counts[name] / measured[BUILT_IN][name] - 1:+.1%}" for name in COUNTS[:2]]
        rows.append([way, *(f"{counts[name]:,.0f}" for name in COUNTS), *changes])
    print(table(["way", *COUNTS, "change in requests", "in tokens"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chats", nargs="?", type=int, help="how many to replay (default: all)")
    tools, cases = load("workday")
    chats = chats_of(tools, cases)[: parser.parse_args().chats]
    version = subprocess.check_output([PROGRAM, "--version"], text=True).strip()
    print(f"{version}. The model is scripted and skips look-ups. A token is four characters.")
    report("The workday", tools, chats)
    report("A quiet day", tools, quiet_day(chats))
