"""The real `mcp-router proxy` process, and a user of it who has the real OpenAI SDK."""

import os
import queue
import signal
import subprocess
import tempfile
import threading
import uuid
from contextlib import contextmanager

import openai

from .clients import TOOLS
from .scripted import PATIENCE
from support import COMMAND


class Running:
    """A proxy that has started."""

    def __init__(self, process, errors):
        self._process, self._errors = process, errors
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.greeting = [self.next_line(), self.next_line()]
        self.url = self.greeting[0].split()[-1]

    def next_line(self):
        """The next line that it prints."""
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, self._stderr()
        return line

    def stop(self, number=signal.SIGTERM):
        """End it, and return its status, the lines that were not yet read, and its stderr."""
        self._process.send_signal(number)
        status = self._process.wait(PATIENCE)
        stdout = "\n".join(iter(self._lines.get, None))
        return subprocess.CompletedProcess((), status, stdout, self._stderr())

    def _read(self):
        for line in self._process.stdout:
            self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    def _stderr(self):
        self._errors.seek(0)
        return self._errors.read()


@contextmanager
def running(upstream_url, *flags, command=COMMAND, **environment):
    """A proxy on a free port, which knows nothing of the user's own config and keys."""
    inherited = {name: os.environ[name] for name in os.environ if "MCP_ROUTER" not in name}
    arguments = ["proxy", "--upstream", upstream_url, "--http", "0", *map(str, flags)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        scratch = dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA", "SSL_CERT_DIR"), folder)
        process = subprocess.Popen(
            [*command, *arguments],
            env=inherited | scratch | environment,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
        )
        try:
            yield Running(process, errors)
        finally:
            process.kill()
            process.wait()


class User:
    """Each has a key of their own, so that no test gets the tools that another's search found."""

    def __init__(self, url, upstream, key=None):
        self.key = key or f"sk-{uuid.uuid4()}"
        self.sdk = openai.OpenAI(base_url=url, api_key=self.key, max_retries=0, timeout=PATIENCE)
        self._upstream = upstream

    def ask(self, messages="Hello.", tools=TOOLS, **fields):
        """The SDK's completion, or its stream. `messages` may be the text of a first message."""
        return self.sdk.chat.completions.create(**request(messages, tools, **fields))

    def ask_in_a_stream(self, messages="Hello.", tools=TOOLS, **fields):
        """The completion that the SDK puts together from a stream."""
        fields["stream_options"] = {"include_usage": True}
        with self.sdk.chat.completions.stream(**request(messages, tools, **fields)) as stream:
            return stream.until_done().current_completion_snapshot

    def shown(self, messages="Hello.", tools=TOOLS, **fields):
        """The names of the tools that the model is shown for a request."""
        self.ask(messages, tools, **fields)
        return list(self._upstream.requests[-1].tools)


def request(messages="Hello.", tools=TOOLS, **fields):
    messages = [said("user", messages)] if isinstance(messages, str) else messages
    return {"model": "scripted", "messages": messages, "tools": tools, **fields}


def said(role, content):
    return {"role": role, "content": content}


def made(call, result="OK"):
    """The two messages that a call leaves in a conversation."""
    answer = said("tool", result) | {"tool_call_id": call["id"]}
    return [said("assistant", None) | {"tool_calls": [call]}, answer]
