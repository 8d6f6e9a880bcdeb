"""The real Claude Code in a scratch home, talking to a scripted model on loopback."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from model import message_events, streaming
from support import NODE, output_of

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
            environment = self.environment | {"ANTHROPIC_BASE_URL": url}
            return output_of([PROGRAM, *map(str, args)], self.project, environment)


def _model(turns, requests):
    """The Messages API, as far as Claude Code needs it."""

    def events_for(request):
        if not request.get("stream"):
            return None
        calls = []
        if request.get("tools"):  # one without tools is a chore, such as naming the session
            turn = turns[len(requests)] if len(requests) < len(turns) else []
            calls = turn if isinstance(turn, list) else [turn]
            requests.append(request)
        return message_events(request["model"], len(requests), calls)

    return streaming(events_for)


def _text(content):
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)
