"""All that is not a list of tools passes as it is, unless a guard stops it."""

import gzip
import json
import socket

import httpx2
import openai
import pytest

from .clients import TOOLS
from .running import User, request, running
from .scripted import DONE, chunk, completion, responds, says, search, streams

LIMIT = 64 * 2**20

routed_or_not = pytest.mark.parametrize("tools", [TOOLS, []], ids=["routed", "untouched"])


def post(proxy, body, **options):
    return httpx2.post(f"{proxy.url}/chat/completions", json=body, **options)


def test_other_fields_and_headers_go_upstream_in_every_round(user, upstream):
    fields = {"temperature": 0.25, "seed": 2**63 - 1, "top_k": None, "odd": {"ключ": ["😀"]}}
    upstream.will(says(None, search()))
    user.ask(extra_body=fields, extra_headers={"X-Title": "Mine"}, extra_query={"version": "1"})

    assert len(upstream.requests) == 2
    for received in upstream.requests:
        assert received.body.keys() == {"model", "messages", "tools", *fields}
        assert {key: received.body[key] for key in fields} == fields
        assert received.headers["Authorization"] == f"Bearer {user.key}"
        assert received.headers["X-Title"] == "Mine"
        assert received.headers["Host"] in upstream.url
        assert received.path == "/v1/chat/completions?version=1"


@routed_or_not
@pytest.mark.parametrize(
    ("status", "content"),
    [
        (200, json.dumps(completion({"content": "Hi"}) | {"timings": {}}, indent=3).encode()),
        (200, b"no completion"),
        (307, b""),
        (401, b'{"error": {"message": "Bad key."}}'),
        (429, b'[{"error": {"code": 429}}]'),
        (503, b"<h1>Down</h1>"),
    ],
    ids=range(6),
)
def test_a_reply_keeps_its_status_headers_and_bytes(proxy, upstream, tools, status, content):
    headers = {"X-Request-Id": "abc", "Retry-After": "7", "Location": "/v1/elsewhere"}
    upstream.will(responds(content, status, headers))
    response = post(proxy, request(tools=tools))
    assert (response.status_code, response.content) == (status, content)
    assert {name: response.headers[name] for name in headers} == headers


@routed_or_not
def test_a_stream_with_no_search_keeps_its_bytes(proxy, upstream, tools):
    text = json.dumps(chunk({"content": "a\u2028b"}) | {"timings": {}}, ensure_ascii=False)
    events = [
        b": keep-alive\n\n",
        b"event: ping\ndata: not JSON\n\n",
        f"data: {text}\n\n".encode(),
        DONE,
    ]
    upstream.will(streams(*events))
    assert post(proxy, request(tools=tools, stream=True)).content == b"".join(events)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_stream_may_be_cut_anywhere(user, upstream, newline):
    delta = {"role": "assistant", "content": "Так. ", "tool_calls": [search(index=0)]}
    text = json.dumps(chunk(delta, "tool_calls"), ensure_ascii=False)
    content = (f"data:{text}\n\n".encode() + DONE).replace(b"\n", newline)
    upstream.will(streams(*(bytes([byte]) for byte in content)))
    assert user.ask_in_a_stream().choices[0].message.content == "Так. Done."


@routed_or_not
@pytest.mark.parametrize("status", [200, 400])
def test_a_compressed_reply_can_be_read(proxy, upstream, tools, status):
    body = completion({"content": "Hi"})
    content = gzip.compress(json.dumps(body).encode())
    upstream.will(responds(content, status, {"Content-Encoding": "gzip"}))
    assert post(proxy, request(tools=tools)).json() == body


def test_a_search_in_a_compressed_stream_is_answered(user, upstream):
    searching = chunk({"role": "assistant", "tool_calls": [search(index=0)]}, "tool_calls")
    content = gzip.compress(f"data: {json.dumps(searching)}\n\n".encode() + DONE)
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/event-stream"}
    upstream.will(responds(content, headers=headers))
    assert user.ask_in_a_stream().choices[0].message.content == "Done."


def test_one_users_cookie_is_not_sent_for_another(proxy, upstream):
    upstream.will(responds({}, headers={"Set-Cookie": "session=mine"}))
    assert post(proxy, request()).cookies["session"] == "mine"
    post(proxy, request())
    assert "Cookie" not in upstream.requests[1].headers


@pytest.mark.parametrize(
    ("method", "path", "content"),
    [
        ("GET", "/v1/models?limit=2&after=a%20b", b""),
        ("DELETE", "/v1/models/org%2Fname", b""),
        ("POST", "/v1/audio/transcriptions", bytes(range(256))),
        ("GET", "/api/tags", b""),
    ],
    ids=range(4),
)
def test_other_paths_pass(proxy, upstream, method, path, content):
    upstream.will(responds(b"\xff anything", 202))
    response = httpx2.request(method, proxy.url.removesuffix("/v1") + path, content=content)
    [received] = upstream.requests
    assert (received.method, received.path, received.content) == (method, path, content)
    assert (response.status_code, response.content) == (202, b"\xff anything")


def test_our_base_url_stands_for_the_upstreams(upstream):
    with running(f"{upstream.url}beta/openai/chat/completions?key=hush") as proxy:
        User(proxy.url, upstream).ask(extra_query={"a": "b"})
    assert upstream.requests[0].path == "/v1beta/openai/chat/completions?key=hush&a=b"
    assert proxy.greeting[1] == f"Requests go on to {upstream.url}beta/openai"


@pytest.mark.parametrize(
    "content",
    [
        b'{"tools": [',
        b'["tools"]',
        json.dumps(request(messages=None)).encode(),
        json.dumps(request(messages=[7])).encode(),
        json.dumps(request(tools=[7, {"function": None}])).encode(),
    ],
    ids=range(5),
)
def test_a_request_that_makes_no_sense_is_the_upstreams_to_refuse(proxy, upstream, content):
    upstream.will(responds({"error": {"message": "No."}}, 400))
    response = httpx2.post(f"{proxy.url}/chat/completions", content=content)
    assert response.json() == {"error": {"message": "No."}}
    assert upstream.requests[0].content == content


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "evil.example"}, 421),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:3000"}, 200),
    ],
)
def test_host_and_origin_are_checked(proxy, upstream, headers, status):
    assert post(proxy, request(), headers=headers).status_code == status
    assert bool(upstream.requests) == (status == 200)


@pytest.mark.parametrize("key", ["", "sk-upstream"])
def test_a_token_is_needed_and_is_never_sent_on(upstream, key):
    environment = {"MCP_ROUTER_TOKEN": "our-token", "MCP_ROUTER_UPSTREAM_KEY": key}
    with running(upstream.url, **environment) as proxy:
        with pytest.raises(openai.AuthenticationError, match="token is needed"):
            User(proxy.url, upstream, "another").ask()
        assert not upstream.requests
        for tools in (TOOLS, []):
            user = User(proxy.url, upstream, "our-token")
            user.ask(tools=tools, extra_headers={"X-Api-Key": "our-token"})

    assert len(upstream.requests) == 2
    for received in upstream.requests:
        assert "our-token" not in str(received.headers)
        assert received.headers.get_all("Authorization") == ([f"Bearer {key}"] if key else None)


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_body_over_the_limit_is_refused(proxy, upstream, is_declared):
    body = b" " * (LIMIT + 1)
    content = body if is_declared else iter([body])
    response = httpx2.post(f"{proxy.url}/chat/completions", content=content, timeout=None)
    assert response.status_code == 413
    assert "64 MiB" in response.json()["error"]["message"]
    assert not upstream.requests


def test_a_body_at_the_limit_passes(proxy, upstream):
    upstream.will(responds({}))
    httpx2.post(f"{proxy.url}/files", content=b" " * LIMIT, timeout=None)
    assert len(upstream.requests[0].content) == LIMIT


def test_an_upstream_that_is_down_is_named_in_the_apis_own_shape(upstream):
    with socket.socket() as unheard:  # it holds the port, and does not listen
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        with running(f"{url}?key=hush") as proxy:
            user = User(proxy.url, upstream)
            for ask in (user.ask, user.ask_in_a_stream, user.sdk.models.list):
                with pytest.raises(openai.InternalServerError) as raised:
                    ask()
                assert raised.value.status_code == 502
                assert raised.value.body["message"].startswith(f"The upstream {url} failed: ")
            printed = proxy.stop()
    assert url in printed.stderr
    assert "hush" not in printed.stderr
    assert printed.stdout == "In total: 0 requests, 0 searches, about 0 tokens saved."
