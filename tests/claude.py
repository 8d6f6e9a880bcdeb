"""The real Claude Code in a scratch home, talking to a scripted model on loopback."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest

from support import NODE

PROGRAM = Path(os.environ.get("MCP_ROUTER_CLAUDE") or NODE / "node_modules" / ".bin" / "claude")

needs_claude = pytest.mark.skipif(
    not PROGRAM.exists(),
    reason="needs npm's @anthropic-ai/claude-code in tests/node, or its path in MCP_ROUTER_CLAUDE",
)


class Result(NamedTuple):
    text: str
    is_error: bool


class Chat(NamedTuple):
    """What the model was sent: a request for each of its turns."""

    requests: list

    @property
    def tools(self):
        """The tools that the model could call on its last turn, by name."""
        return {t["name"]: t for t in self.requests[-1]["tools"] if not t.get("defer_loading")}

    @property
    def prompt(self):
        """The system prompt and the messages of the last turn."""
        last = self.requests[-1]
        return "\n".join([_text(last["system"]), *(_text(m["content"]) for m in last["messages"])])

    @property
    def results(self):
        """The result of each scripted call, in order."""
        found = {
            block["tool_use_id"]: Result(_text(block["content"]), block.get("is_error", False))
            for message in self.requests[-1]["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        }
        return [found[call] for call in sorted(found)]


class Claude:
    """Runs in `project`, with `home` as its home folder and only `environment` besides."""

    def __init__(self, home, project, **environment):
        for folder in (home, project):
            folder.mkdir(parents=True, exist_ok=True)
        self.project = project
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "true",  # the default, except with a base URL such as ours
            **environment,
        }

    def run(self, *args):
        """Run a command such as `claude mcp add`, and return what it prints."""
        return self._run(args, [], [])

    def chat(self, *turns, flags=(), prompt="Go."):
        """Have the model make one `(tool, arguments)` call a turn, or a list of them at once."""
        requests = []
        self._run(["--print", prompt, *flags], turns, requests)
        return Chat(requests)

    def _run(self, args, turns, requests):
        with _model(turns, requests) as url:
            done = subprocess.run(
                [PROGRAM, *map(str, args)],
                cwd=self.project,
                env=self.environment | {"ANTHROPIC_BASE_URL": url},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=120,
            )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def _model(turns, requests):
    """The Messages API, as far as Claude Code needs it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not request.get("stream"):
                return self.send_error(404)
            calls = []
            if request.get("tools"):  # one without tools is a chore, such as naming the session
                turn = turns[len(requests)] if len(requests) < len(turns) else []
                calls = turn if isinstance(turn, list) else [turn]
                requests.append(request)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for kind, event in _reply(request["model"], len(requests), calls):
                data = json.dumps({"type": kind, **event})
                self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _reply(model, turn, calls):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{turn:03}_{index:03}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for index, (name, arguments) in enumerate(calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})]
    for index, (block, delta) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": block}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield "message_delta", {"delta": stop, "usage": usage}
    yield "message_stop", {}


def _text(content):
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)
