"""What the command prints, what it refuses, and what it needs."""

import json
import re
import signal
import sys
import threading

import httpx2
import openai
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from mcp_router.proxy.app import Proxy
from mcp_router.proxy.routing import Router
from mcp_router.proxy.savings import Savings
from mcp_router.proxy.upstream import Upstream
from mcp_router.turns import tracing
from mcp_router.turns.selector import Selector

from .clients import OPENCODE, TOOLS
from .running import User, request, running
from .scripted import PATIENCE, breaks_off, chunk, responds, says, search, streams
from support import run

FOUND = "weather_get_forecast"

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def after(code):
    """The command, in a Python that has run this code first."""
    return [sys.executable, "-c", f"{code}\nfrom mcp_router.cli import main\nmain()"]


def failing(method):
    """The command, with a fault in one method of `Toolset` whose message quotes its arguments."""
    return after(
        "from mcp_router.turns.selector import Toolset\n"
        "def fail(*arguments): raise RuntimeError(arguments)\n"
        f"Toolset.{method} = fail"
    )


def tokens_in(line):
    return int(re.search(r"about ([\d,]+) tokens saved", line)[1].replace(",", ""))


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_prints_its_url_a_line_for_each_request_and_the_totals(upstream, number):
    with running(upstream.url) as proxy:
        user = User(proxy.url, upstream)
        user.ask()
        plain = proxy.next_line()
        upstream.will(says(None, search()))
        user.ask_in_a_stream()
        searched = proxy.next_line()
        user.ask(tools=[])
        untouched = proxy.next_line()
        end = proxy.stop(number)

    assert re.fullmatch(r"Set your client's base URL to http://127.0.0.1:\d+/v1", proxy.greeting[0])
    assert plain.startswith(f"{len(TOOLS)} tools -> {len(OPENCODE) + 1}, about ")
    characters = len(json.dumps(TOOLS)) - len(json.dumps(upstream.requests[0].body["tools"]))
    assert tokens_in(plain) == pytest.approx(characters / 4, rel=0.3)
    assert FOUND in searched.partition("; a search found ")[2]
    assert untouched == "passed on untouched"
    assert re.fullmatch(r"In total: 3 requests, 1 search, about \S+ tokens saved\.", end.stdout)
    assert tokens_in(end.stdout) == pytest.approx(tokens_in(plain) + tokens_in(searched), rel=0.01)
    assert (end.returncode, end.stderr) == (-number, "")


@needs_signals
def test_a_signal_ends_it_in_the_middle_of_a_stream(upstream):
    is_over = threading.Event()
    upstream.will(streams(chunk({"content": "So"}), lambda _: is_over.wait(PATIENCE)))
    with running(upstream.url) as proxy, User(proxy.url, upstream).ask(stream=True):
        end = proxy.stop(signal.SIGINT)
    is_over.set()
    assert "In total: " in end.stdout
    assert (end.returncode, end.stderr) == (-signal.SIGINT, "")


def test_it_says_once_that_tools_go_by_on_another_api(upstream):
    bodies = [
        ("responses", request()),
        ("responses", request()),
        ("messages", request()),
        ("embeddings", {"input": "tools"}),
    ]
    upstream.will(*[responds({})] * 5)
    with running(upstream.url) as proxy:
        for path, body in bodies:
            httpx2.post(f"{proxy.url}/{path}", json=body)
            assert upstream.requests[-1].body == body
        httpx2.post(f"{proxy.url}/files", files={"file": json.dumps(request()).encode()})
        first, second = proxy.stop().stderr.splitlines()
    assert "tools went by on /responses" in first
    assert "tools went by on /messages" in second


def test_a_failed_selection_sends_the_request_unchanged(upstream):
    with running(upstream.url, command=failing("shown")) as proxy:
        for _ in range(2):
            User(proxy.url, upstream).ask("My secret.")
        stderr = proxy.stop().stderr
    assert [each.body for each in upstream.requests] == [request("My secret.")] * 2
    assert stderr == "mcp-router: selection failed (RuntimeError), so every tool was sent\n"


def test_a_failed_selection_never_shows_a_tool_that_is_turned_off(upstream, write):
    config = write("config.json", {"mcp-router": {"overrides": {"*delete*": {"enabled": False}}}})
    with running(upstream.url, "--config", config, command=failing("shown")) as proxy:
        response = httpx2.post(f"{proxy.url}/chat/completions", json=request("Hello."))
    assert response.status_code == 500
    assert "selection failed (RuntimeError)" in response.json()["error"]["message"]
    assert not upstream.requests


def test_a_failed_search_is_told_to_the_model_and_the_reply_goes_on(upstream):
    with running(upstream.url, command=failing("search")) as proxy:
        user = User(proxy.url, upstream)
        for ask in (user.ask, user.ask_in_a_stream):
            upstream.will(says(None, search("my secret")))
            assert ask().choices[0].message.content == "Done."
            assert upstream.requests[-1].body["messages"][-1]["content"].startswith("Error: ")
        stderr = proxy.stop().stderr
    assert "RuntimeError" in stderr
    assert "secret" not in stderr


def test_no_key_or_message_is_printed_or_stored(upstream, tmp_path):
    keys = {"MCP_ROUTER_TOKEN": "secret-token", "MCP_ROUTER_UPSTREAM_KEY": "secret-key"}
    folders = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "TMPDIR"), str(tmp_path))
    refusal = responds({"error": {"message": "secret-key is wrong"}}, 401)
    with running(upstream.url, **keys, **folders) as proxy:
        user = User(proxy.url, upstream, "secret-token")
        for failure in (refusal, breaks_off, streams(chunk({"content": "secret"}), breaks_off)):
            upstream.will(says("A secret.", search("the secret forecast")), failure)
            with pytest.raises(openai.APIError):
                user.ask_in_a_stream("My secret.", extra_query={"key": "secret"})
        with pytest.raises(openai.AuthenticationError):
            User(proxy.url, upstream, "secret-but-wrong").ask()
        end = proxy.stop()
    assert "a search found" in end.stdout
    assert "secret" not in "".join([*proxy.greeting, end.stdout, end.stderr])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "key", "complaint"),
    [
        (["--upstream", "127.0.0.1/secret"], "", "should start with http://"),
        (["--upstream", "http://me:secret@127.0.0.1/v1"], "", "no user or password"),
        (["--http", "0.0.0.0:0"], "", "set MCP_ROUTER_TOKEN"),
        ([], "secret\nkey", "on one line"),
    ],
)
def test_it_refuses_to_start(upstream, flags, key, complaint):
    usual = ["--upstream", upstream.url, "--http", "0"]
    done = run("proxy", *usual, *flags, MCP_ROUTER_UPSTREAM_KEY=key)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert "secret" not in done.stderr


def test_it_refuses_groups_rather_than_ignore_them(upstream, write):
    config = write("config.json", {"tool-router": {"active_groups": ["jira"]}})
    done = run("proxy", "--upstream", upstream.url, "--http", "0", "--config", config)
    assert done.returncode == 2
    assert "has groups" in done.stderr


def test_it_needs_nothing_of_the_mcp_extra(upstream, write):
    missing = ["mcp", "mcp_types", "filelock", "re2", "dotenv", "ruamel", "tomli_w"]
    command = after(f"import sys; sys.modules.update(dict.fromkeys({missing}))")
    config = write("config.json", {"mcp-router": {"pinned": ["bash"]}})
    upstream.will(says(None, search()))
    with running(upstream.url, "--config", config, command=command) as proxy:
        assert FOUND in User(proxy.url, upstream).shown()


@pytest.mark.anyio
async def test_a_selection_and_a_search_each_have_a_span(upstream, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    monkeypatch.setattr(tracing, "_tracer", tracer)  # the global provider can be set only once
    onward = Upstream(upstream.url)
    transport = httpx2.ASGITransport(Proxy(onward, Router(Selector({})), Savings()))
    upstream.will(says(None, search("the secret weather forecast")))

    async with onward.client, httpx2.AsyncClient(transport=transport) as http:
        sdk = openai.AsyncOpenAI(base_url="http://localhost/v1", api_key="key", http_client=http)
        with tracer.start_as_current_span("request") as parent:
            await sdk.chat.completions.create(**request("My secret."))

    spans = [span for span in exporter.get_finished_spans() if span.name.startswith("mcp_router")]
    assert [span.name.partition(".")[2] for span in spans] == ["select", "search", "select"]
    assert FOUND in spans[1].attributes["mcp_router.tools"]
    for span in spans:
        assert span.parent.span_id == parent.context.span_id
        assert span.attributes["mcp_router.offered"] == len(TOOLS)
        assert "secret" not in span.to_json()
