"""The real Codex in a scratch home, talking to a scripted model on loopback."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import NODE

PROGRAM = Path(os.environ.get("MCP_ROUTER_CODEX") or NODE / "node_modules" / ".bin" / "codex")

needs_codex = pytest.mark.skipif(
    not PROGRAM.exists(), reason="needs npm's @openai/codex in tests/node, or MCP_ROUTER_CODEX"
)

_OFFLINE = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false}
model_providers.scripted = {name = "scripted", wire_api = "responses"}
"""


class Codex:
    """Runs in `project`, with `home` as its home folder and only `environment` besides."""

    def __init__(self, home, project, **environment):
        self.project = project
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home), **environment}
        self.config = home / ".codex" / "config.toml"
        self.config.parent.mkdir(parents=True)
        self.config.write_text(_OFFLINE)

    def run(self, *args):
        """Run a command such as `codex mcp add`, and return what it prints."""
        done = subprocess.run(
            [PROGRAM, *args],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def chat(self, *calls, flags=(), prompt="Go."):
        """Have the model make one `(tool, arguments)` call a turn, and return what it was sent."""
        with _responses_api(calls) as (url, requests):
            model = f'--config=model_providers.scripted.base_url="{url}"'
            self.run("exec", "--skip-git-repo-check", model, *flags, prompt)
        return requests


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
