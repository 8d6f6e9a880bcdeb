"""What must hold for a gateway that is left running all day."""

import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest
from mcp import Client, types
from mcp.client.oauth import OAuthError

from mcp_router.common.names import EXECUTE, GET_SCHEMA, SEARCH
from mcp_router.files.storage import config_folder
from mcp_router.files.usage import read_usage
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client.web import HttpFault
from mcp_router.router.client.windows import for_batch_file, windows_child_server
from mcp_router.servers.spec import ServerSpec

from live import (
    gateway,
    gateway_on_http,
    is_running,
    names,
    routing,
    shorten,
    text,
    unruly,
    until,
    value,
)
from support import COMMAND

pytestmark = pytest.mark.anyio


@pytest.fixture
def offering(write):
    """Set the tools that a server lists from its next start on, and give its entry."""
    return lambda *tools: unruly(TOOLS_FILE=str(write("tools.json", tools)))


async def test_a_newest_server_may_leave_out_the_members_that_have_defaults(write, monkeypatch):
    shorten(monkeypatch, stdio_probe=30)
    servers = {"s": unruly("newest")}
    async with routing(servers) as router:
        assert "capabilities" not in value(await router.call_tool("log"))  # it had no handshake
    for mode in ("auto", "legacy"):
        async with gateway(write("mcp.json", {"mcpServers": servers}), mode=mode) as client:
            assert value(await client.call_tool("add", {"a": 1, "b": 2})) == 3


def test_a_refused_request_is_not_taken_for_a_failed_login():
    assert not isinstance(HttpFault(500), OAuthError)


class TestASavedListing:
    async def save(self, entry):
        servers = {"s": entry, "other": unruly()}
        async with MultiSessionClient(servers, lazy=True):
            return MultiSessionClient(servers, lazy=True)

    async def test_with_no_tools_is_not_believed(self, offering):
        client = await self.save(offering())
        offering({"name": "bake"})
        async with client:
            assert "s__bake" in await names(ToolRouter(client))

    @pytest.mark.parametrize("name", ["s__roast", "s/roast", "roast"])
    async def test_refuses_no_renamed_tool(self, offering, name):
        client = await self.save(offering({"name": "bake"}))
        offering({"name": "roast"})
        async with client:
            given = {"tool_name": name} | ({"server": "s"} if name == "roast" else {})
            called = await ToolRouter(client, strategy="search").call_tool(EXECUTE, given)
            assert value(called)["tool"] == "roast"
            assert client.servers["other"].state == "idle"

    async def test_refuses_no_arguments_of_a_changed_schema(self, offering):
        strict = {"type": "object", "required": ["heat"]}
        client = await self.save(offering({"name": "bake", "inputSchema": strict}))
        offering({"name": "bake"})
        async with client:
            assert value(await ToolRouter(client).call_tool("bake"))["tool"] == "bake"

    async def test_is_checked_when_it_is_old(self, offering):
        client = await self.save(offering({"name": "bake"}))
        offering({"name": "roast"})
        for file in (config_folder() / "listings").iterdir():
            os.utime(file, (0, 0))
        async with client:
            await until(lambda: client.servers["s"].tools[0].name == "roast")


class TestMasking:
    async def test_plain_settings_are_no_secrets(self):
        said = "syntax error in /srv/data"
        async with routing({"s": unruly("extras", LOG_LEVEL="error", ROOT="/srv/data")}) as router:
            assert said in text(await router.call_tool("fail", {"code": 1, "message": said}))

    async def test_a_secret_is_masked_in_every_part_of_an_error(self):
        secret = 'hu"sh\\é/hush'
        content = [
            {"type": "text", "text": json.dumps({"key": secret})},
            {"type": "resource", "resource": {"uri": "note://1", "text": secret}},
            {"type": "text", "text": "", "_meta": {"key": secret}},
        ]
        failure = {"content": content, "structuredContent": {secret: 1}, "_meta": {"key": secret}}
        async with routing({"s": unruly(SECRET=secret)}) as router:
            result = await router.call_tool("rich", failure | {"isError": True})
        said = result.model_dump_json()
        assert ("hush" in said, said.count("***")) == (False, 5)

    @pytest.mark.parametrize("word", ["content", "Error", "resource", "assistant", "complete"])
    async def test_a_value_that_is_a_word_of_the_protocol_spoils_no_error(self, word):
        block = {"type": "text", "text": f"no {word}", "annotations": {"audience": ["assistant"]}}
        embedded = {"type": "resource", "resource": {"uri": "note://1", "text": word}}
        async with routing({"s": unruly(ROLE=word)}) as router:
            result = await router.call_tool("rich", {"content": [block, embedded], "isError": True})
        assert (result.is_error, text(result)) == (True, "no ***")
        assert result.content[1].resource.text == "***"


async def test_the_executors_state_the_largest_result_size_behind_them(offering):
    key = "anthropic/maxResultSizeChars"
    sizes = {"small": 60_000, "large": 200_000, "hidden": 400_000, "odd": "much"}
    entry = offering(*({"name": name, "_meta": {key: size}} for name, size in sizes.items()))
    options = {"strategy": "search", "read_only_executor": True, "exclude_tools": ["hidden"]}
    async with routing({"s": entry}, **options) as router:
        stated = [tool.meta[key] for tool in await router.list_tools() if key in (tool.meta or {})]
    assert stated == [200_000] * 2


async def test_a_question_just_after_an_answer_reaches_no_other_client(write, monkeypatch):
    shorten(monkeypatch, late_question=30, doubt=0.1)
    asked, has_begun = [], asyncio.Event()

    async def on_progress(*_):
        has_begun.set()

    async def answer(context, params):
        asked.append(params.message)
        return types.ElicitResult(action="accept")

    async def is_settled():
        return value(await first.call_tool("log"))["answers"]

    config = write("mcp.json", {"mcpServers": {"s": unruly("extras")}})
    async with (
        gateway_on_http(config) as url,
        Client(url, mode="legacy") as first,
        Client(url, mode="legacy", elicitation_callback=answer) as second,
    ):
        waiting = asyncio.create_task(second.call_tool("slow", progress_callback=on_progress))
        await until(has_begun.is_set)
        await first.call_tool("afterthought")
        await until(is_settled)
        waiting.cancel()
    assert asked == []


class TestTheUsageLog:
    @pytest.fixture
    async def router(self, offering, tmp_path):
        entry = offering(
            {"name": "list_channels", "description": "List the channels."},
            {"name": "post_message", "description": "Post a message to a channel."},
            {"name": "brew", "description": "Brew coffee."},
        )
        async with routing({"s": entry}, strategy="search", usage_log=tmp_path / "log") as router:
            yield router

    async def test_a_search_that_found_nothing_gets_no_unrelated_call(self, router, tmp_path):
        assert "No tool fits" in text(await router.call_tool(SEARCH, {"query": "zorp"}))
        assert not (await router.call_tool("brew")).is_error
        assert read_usage(tmp_path / "log") == {}

    async def test_a_look_up_on_the_way_is_not_credited(self, router, tmp_path):
        query = "post a message to a channel"
        await router.call_tool(SEARCH, {"query": query})
        await router.call_tool(GET_SCHEMA, {"tool_name": "list_channels"})
        for name in ("list_channels", "post_message"):
            await router.call_tool(name)
        assert read_usage(tmp_path / "log") == {"s/post_message": (query,)}


@pytest.mark.skipif(sys.platform == "win32", reason="there a job object does this")
async def test_no_server_outlives_a_gateway_that_is_killed(write):
    config = write("mcp.json", {"mcpServers": {"s": unruly("deaf", "family")}})
    command = [*COMMAND, "gateway", "--config", config, "--http", "0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            ours = psutil.Process(process.pid)
            await until(lambda: len(ours.children(recursive=True)) == 3)  # with the watchdog
            pids = [child.pid for child in ours.children(recursive=True)]
        finally:
            process.kill()
    await until(lambda: not any(map(is_running, pids)))


class TestOnWindows:
    """As far as another system can tell."""

    async def test_a_failed_start_keeps_its_cause(self):
        lines = []
        spec = ServerSpec(**unruly("doomed", SECRET="a cause"))
        async with windows_child_server(spec, lines.append) as (received, _):
            async for _ in received:
                pass
        assert lines == ["starting with a cause\n"]

    def test_a_batch_file_gets_a_url_whole(self):
        url = "https://example.com/?a=1&read_only=true"
        words, variables = for_batch_file(["-y", url])
        assert (words[0], variables[words[1].strip("%")]) == ("-y", f'"{url}"')
