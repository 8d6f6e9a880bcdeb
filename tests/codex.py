"""The real Codex in a scratch home, talking to a scripted model on loopback."""

import json
import os
from pathlib import Path

import pytest

from model import response_events, streaming
from support import NODE, output_of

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
        return output_of([PROGRAM, *args], self.project, self.environment)

    def chat(self, *calls, flags=(), prompt="Go."):
        """Have the model make one `(tool, arguments)` call a turn, and return what it was sent."""
        requests = []

        def events_for(request):
            requests.append(request)
            turn = len(requests)
            item = {"type": "message", "role": "assistant", "content": []}
            if turn <= len(calls):
                name, arguments = calls[turn - 1]
                item = {"type": "function_call", "call_id": f"call_{turn}", "name": name}
                item |= {"namespace": "mcp__router", "arguments": json.dumps(arguments)}
            return response_events(turn, item)

        with streaming(events_for) as url:
            model = f'--config=model_providers.scripted.base_url="{url}"'
            self.run("exec", "--skip-git-repo-check", model, *flags, prompt)
        return requests
