"""OpenAI's and Anthropic's APIs on loopback, with a scripted model.

A request must fit the types of the vendor's SDK, and the rules that the real API enforces beyond
them. Otherwise it gets a 400, as it would there.
"""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from anthropic import types as anthropic
from jsonschema import Draft202012Validator
from openai.types import chat, responses
from pydantic import ConfigDict, TypeAdapter

TOOL_SEARCH = "tool_search"  # as a step's name: a client-side search of the Responses API


@cache
def _adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _check_type(values, kind):
    def drain(value):  # pydantic checks an Iterable only as it is read
        if isinstance(value, dict | list | Iterator):
            for member in value.values() if isinstance(value, dict) else value:
                drain(member)

    drain(_adapter(kind).validate_python(values))


def _objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _objects(member)


def _check_function(name, schema):
    assert re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), "invalid tool name"
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object"
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}, "not a plain object"


def _check_openai_function(function):
    schema = function["parameters"]
    _check_function(function["name"], schema)
    assert "properties" in schema, "object schema missing properties"
    for member in _objects(schema):
        assert member.get("type") != "array" or "items" in member, "array schema missing items"


def _check_images(body):
    for kind in re.findall(r"data:(image/[^;]*);base64", json.dumps(body)):
        assert kind in ("image/jpeg", "image/png", "image/gif", "image/webp"), "unsupported image"


def _chat(body, step, call_id):
    tools = body.get("tools", [])
    assert 0 < len(tools) <= 128 or "tools" not in body, "from 1 to 128 tools"
    _check_type(tools, chat.ChatCompletionToolUnionParam)
    results = [message for message in body["messages"] if message["role"] == "tool"]
    _check_type(results, chat.ChatCompletionToolMessageParam)
    assert all(message["content"] != [] for message in results), "empty array"
    _check_images(body)
    for tool in tools:
        _check_openai_function(tool["function"])
    message = {"role": "assistant", "content": step}
    if not isinstance(step, str):
        assert step[0] in [tool["function"]["name"] for tool in tools], "the model cannot see it"
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        calls = [{"id": call_id, "type": "function", "function": function}]
        message |= {"content": None, "tool_calls": calls}
    reason = "stop" if isinstance(step, str) else "tool_calls"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}


def _responses(body, step, call_id):
    items = [] if isinstance(body["input"], str) else body["input"]
    results = [item for item in items if item.get("type", "").endswith("_output")]
    _check_type(results, responses.ResponseInputItemParam)
    _check_images(body)
    tools = body.get("tools", []) + [tool for item in results for tool in item.get("tools", [])]
    functions = [{"strict": None} | tool for tool in tools if tool["type"] == "function"]
    _check_type(functions, responses.FunctionToolParam)
    for function in functions:
        _check_openai_function(function)
    searches = [tool for tool in tools if tool["type"] == "tool_search"]
    _check_type(searches, responses.ToolSearchToolParam)
    item = {"id": f"item_{call_id}", "status": "completed"}
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
    elif step[0] == TOOL_SEARCH:
        assert [tool["execution"] for tool in searches] == ["client"], "the model cannot search"
        item |= {"type": "tool_search_call", "call_id": call_id, "execution": "client"}
        item |= {"arguments": step[1]}
    else:
        assert step[0] in [function["name"] for function in functions], "the model cannot see it"
        item |= {"type": "function_call", "call_id": call_id, "name": step[0]}
        item |= {"arguments": json.dumps(step[1])}
    return {"object": "response", "created_at": 1, "status": "completed", "output": [item]}


def _messages(body, step, call_id):
    tools = body.get("tools", [])
    _check_type(tools, anthropic.ToolParam)
    for tool in tools:
        _check_function(tool["name"], tool["input_schema"])
        for name in tool["input_schema"].get("properties", ()):
            assert re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII), "invalid property key"
    loaded = {tool["name"] for tool in tools if not tool.get("defer_loading")}
    assert loaded or not tools, "all tools are deferred"
    results = [block for block in _objects(body["messages"]) if block.get("type") == "tool_result"]
    _check_type(results, anthropic.ToolResultBlockParam)
    for result in results:
        content = result.get("content", "")
        assert content or not result.get("is_error"), "an error cannot be empty"
        blocks = [] if isinstance(content, str) else content
        kinds = {block["type"] for block in blocks}
        assert kinds <= {"text"} or not result.get("is_error"), "an error must be all text"
        assert all(block.get("text", "-").strip() for block in blocks), "blank text block"
        if "tool_reference" in kinds:
            assert len(kinds) == 1, "references cannot be mixed with other content"
            loaded |= {block["tool_name"] for block in blocks}
    assert loaded <= {tool["name"] for tool in tools}, "a reference to no tool"
    if isinstance(step, str):
        block, reason = {"type": "text", "text": step}, "end_turn"
    else:
        assert step[0] in loaded, "the model cannot see it"
        block = {"type": "tool_use", "id": call_id, "name": step[0], "input": step[1]}
        reason = "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    reply = {"type": "message", "role": "assistant", "content": [block], "stop_reason": reason}
    return reply | {"usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        apis = {"completions": _chat, "responses": _responses, "messages": _messages}
        api = apis[self.path.partition("?")[0].rpartition("/")[2]]
        number = len(self.server.requests)
        try:
            reply = api(body, self.server.script.pop(0), f"call_{number}")
            status, reply = 200, reply | {"id": f"resp_{number}", "model": body["model"]}
        except Exception as error:
            status, reply = 400, {"error": {"message": repr(error)}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_apis():
    """A server with a `script` to fill, the `requests` it got, and an `environment` for clients.

    A step of the script is the text to answer with, or the name and arguments of a call.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.script, server.requests = [], []
        server.environment = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_BASE": f"{url}/v1",
            "OPENAI_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_URL": url,
            "ANTHROPIC_API_KEY": "unused",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
