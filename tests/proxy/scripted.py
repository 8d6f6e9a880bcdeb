"""A scripted Chat Completions API on loopback, and the replies that it can be told to give."""

import json
import threading
from collections import deque
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SEARCH = "mcp_find_tools"
PATIENCE = 60  # in seconds; only a test that fails waits this long
USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "total_tokens": 110,
    "prompt_tokens_details": {"cached_tokens": 40},
}
DONE = b"data: [DONE]\n\n"


class Received(NamedTuple):
    """One request, as the upstream got it."""

    method: str
    path: str
    headers: Message
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)

    @property
    def tools(self):
        """The functions that the model was shown, by name."""
        tools = [tool["function"] for tool in self.body.get("tools", ()) if "function" in tool]
        return {tool["name"]: tool for tool in tools}


class Upstream:
    """Gives the replies of its script in turn, and after those says "Done."."""

    def __init__(self):
        self.url = ""
        self.requests = []
        self.script = deque()

    def will(self, *replies):
        """Each reply is a function that takes the connection's handler."""
        self.script.extend(replies)

    def answer(self, handler):
        self.requests.append(handler.received)
        reply = self.script.popleft() if self.script else says("Done.")
        reply(handler)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.received = Received(self.command, self.path, self.headers, content)
        self.server.upstream.answer(self)

    do_GET = do_POST = do_DELETE = answer

    def handle(self):
        with suppress(ConnectionError):  # the proxy may hang up at any time
            super().handle()

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream = Upstream()
        server.upstream.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.upstream
        finally:
            server.shutdown()


def responds(content, status=200, headers=()):
    """A reply of these bytes, or of this JSON value."""
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    usual = {"Content-Type": "application/json", "Content-Length": len(content)}

    def reply(handler):
        handler.begin(status, usual | dict(headers))
        handler.wfile.write(content)

    return reply


def streams(*steps):
    """A stream. Each step is a chunk, some bytes, or a function to call with the handler."""

    def reply(handler):
        handler.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for step in steps:
            if callable(step):
                step(handler)
                continue
            data = step if isinstance(step, bytes) else f"data: {json.dumps(step)}\n\n".encode()
            handler.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        handler.wfile.write(b"0\r\n\r\n")

    return reply


def breaks_off(handler):
    """A reply, or a step of a stream, that drops the connection."""
    raise ConnectionAbortedError


def says(text=None, *calls, finish_reason=None, **fields):
    """A model's message. If the request asks for a stream, it comes in small pieces."""
    finish_reason = finish_reason or ("tool_calls" if calls else "stop")

    def reply(handler):
        head = {"id": f"reply_{len(handler.server.upstream.requests)}"}
        if handler.received.body.get("stream"):
            chunks = [chunk(delta) for delta in _deltas(text, calls, fields)]
            chunks += [chunk({}, finish_reason), chunk({}) | {"choices": [], "usage": USAGE}]
            streams(*(each | head for each in chunks), DONE)(handler)
        else:
            message = {"content": text, **fields} | ({"tool_calls": calls} if calls else {})
            responds(completion(message, finish_reason) | head)(handler)

    return reply


def call(name, arguments="{}", **fields):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{name}", "type": "function", "function": function, **fields}


def search(query="get the weather forecast", **fields):
    return call(SEARCH, json.dumps({"query": query}), **fields)


def completion(message, finish_reason="stop"):
    message = {"role": "assistant"} | message
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return _head("chat.completion") | {"choices": [choice], "usage": USAGE}


def chunk(delta, finish_reason=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return _head("chat.completion.chunk") | {"choices": [choice]}


def _head(kind):
    return {"id": "reply", "object": kind, "created": 1, "model": "scripted"}


def _deltas(text, calls, fields):
    yield {"role": "assistant"}
    for key, value in (fields | {"content": text or ""}).items():
        for piece in _pieces(value) if isinstance(value, str) else [value]:
            yield {key: piece}
    for index, each in enumerate(calls):
        function = each["function"]
        yield {"tool_calls": [each | {"index": index, "function": function | {"arguments": ""}}]}
        for piece in _pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]
