import asyncio
import json
import os
import signal
import subprocess
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from live import (
    PATIENCE,
    PROPER,
    free_port,
    gateway,
    gateway_on_http,
    gateway_process,
    is_running,
    listening,
    names,
    real_servers,
    text,
    unruly,
    until,
    until_logged,
    value,
)
from support import COMMAND, needs_node, run_here, with_npm_client

pytestmark = pytest.mark.anyio
both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture
def config(write):
    return write("mcp.json", {"mcpServers": {"s": unruly()}, "tool-router": {"strategy": "all"}})


def started(*args):
    """A process of ours on pipes, past the handshake of the oldest revision."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([*COMMAND, *args], text=True, **pipes)
    me = {"name": "test", "version": "1"}
    ask(process, "initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=me)
    return process


def ask(process, method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    print(json.dumps(request), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())["result"]


@needs_node
@both_eras
@pytest.mark.parametrize("strategy", ["search", "all", "groups"])
async def test_three_real_servers_under_each_strategy(write, strategy, mode):
    note = write("note.txt", "on disk")
    config = write("mcp.json", {"mcpServers": real_servers(note.parent)})
    entity = {"name": "kettle", "entityType": "thing", "observations": []}
    work = [
        ("echo a message back", "everything__echo", {"message": "hello"}, "hello"),
        ("read a text file", "filesystem__read_text_file", {"path": str(note)}, "on disk"),
        ("create entities", "memory__create_entities", {"entities": [entity]}, "kettle"),
    ]
    async with gateway(config, "--strategy", strategy, "--max-tools", "60", mode=mode) as client:
        listed = await names(client)
        for query, name, args, expected in work:
            if strategy == "search":
                found = value(await client.call_tool("mcp_search_tools", {"query": query}))
                assert name in [tool["name"] for tool in found["tools"]]
                name, args = "mcp_execute_tool", {"tool_name": name, "args": args}
            assert name in listed
            assert expected in text(await client.call_tool(name, args))


@needs_node
def test_with_the_npm_client(write, tmp_path):
    config = write("mcp.json", {"mcpServers": real_servers(tmp_path)})
    call = {"name": "mcp_execute_tool", "arguments": {"tool_name": "get-tiny-image"}}
    listed, result = with_npm_client(
        ["gateway", "--config", config], ["listTools"], ["callTool", call]
    )
    assert len(listed["tools"]) == 4
    assert "image" in [block["type"] for block in result["content"]]


@both_eras
async def test_results_and_annotations_pass_unchanged(config, mode):
    def seen(result):
        return result.content, result.structured_content, result.is_error

    direct = Client(StdioServerParameters(**unruly()), validate_tool_results=False)
    async with direct, gateway(config, mode=mode, validate_tool_results=False) as client:
        for arguments in ({}, {"isError": True}):
            wanted = await direct.call_tool("rich", arguments)
            assert seen(await client.call_tool("s__rich", arguments)) == seen(wanted)
        for tool in (await direct.list_tools()).tools:
            renamed = tool.model_copy(update={"name": f"s__{tool.name}"})
            assert renamed in (await client.list_tools()).tools


async def test_a_newer_servers_result_reaches_clients_of_both_eras(write):
    config = write("mcp.json", {"mcpServers": {"s": {"command": PROPER[0], "args": PROPER[1:]}}})
    async with gateway(config) as newer, gateway(config, mode="legacy") as older:
        result = await newer.call_tool("primes")
        assert result.structured_content == [2, 3, 5]
        assert result.meta[types.SERVER_INFO_META_KEY]["name"] == "mcp-router-gateway"
        assert value(await older.call_tool("primes")) == [2, 3, 5]


@both_eras
async def test_progress_and_cancellation_are_forwarded(config, mode):
    updates = []
    async with gateway(config, mode=mode) as client:
        with anyio.move_on_after(PATIENCE) as call:

            async def on_progress(*update):
                updates.append(update)
                call.cancel()

            await client.call_tool("s__slow", {}, progress_callback=on_progress)
        await until_logged(client, "cancelled")
    assert updates == [(1, 2, "half")]


async def test_an_older_client_is_told_of_changes(config):
    told = []

    async def on_message(message):
        told.append(message)

    async with gateway(config, mode="legacy", message_handler=on_message) as client:
        assert client.server_capabilities.tools.list_changed
        assert "s__bake" not in await names(client)
        await client.call_tool("s__grow")
        await until(lambda: told)
        assert isinstance(told[0], types.ToolListChangedNotification)
        assert "s__bake" in await names(client)


async def test_a_subscriber_is_told_of_changes(config):
    async with gateway(config) as client, client.listen(tools_list_changed=True) as changes:
        await client.call_tool("s__grow")
        with anyio.fail_after(PATIENCE):
            await anext(changes)
        assert "s__bake" in await names(client)


async def test_under_search_no_change_is_announced_as_none_can_be_seen(config):
    told = []

    async def on_message(message):
        told.append(message)

    async def has_grown():
        return not (await client.call_tool("mcp_get_tool_schema", {"tool_name": "bake"})).is_error

    flags = "--strategy", "search"
    async with gateway(config, *flags, mode="legacy", message_handler=on_message) as client:
        await client.call_tool("s__grow")
        await until(has_grown)
        await client.call_tool("s__log")
    assert told == []


@both_eras
async def test_the_handshake_says_what_each_server_is_for(write, mode):
    config = write("mcp.json", {"mcpServers": {"kitchen": unruly("+bake_bread")}})
    async with gateway(config, mode=mode) as client:
        assert "kitchen" in client.instructions
        assert all(t.meta["anthropic/alwaysLoad"] for t in (await client.list_tools()).tools)


async def test_calls_at_once_are_not_crossed(config):
    async with gateway_process(config) as client:
        calls = (client.call_tool("s__add", {"a": number, "b": 0}) for number in range(100))
        assert [value(result) for result in await asyncio.gather(*calls)] == list(range(100))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")
@pytest.mark.parametrize("ending", ["stdin", signal.SIGTERM, signal.SIGINT])
def test_stdout_is_only_protocol_and_no_descendant_is_left(write, ending):
    servers = {"a": unruly("banner", "family", SECRET="s3cret"), "b": unruly("deaf", "family")}
    with started("gateway", "--config", write("mcp.json", {"mcpServers": servers})) as process:
        logs = [ask(process, "tools/call", name=f"{name}__log")["content"][0] for name in servers]
        pids = [pid for log in logs for pid in json.loads(log["text"])["pids"]]
        assert [is_running(pid) for pid in pids] == [True] * 4
        if ending == "stdin":
            process.stdin.close()
        else:
            process.send_signal(ending)
        assert process.wait(PATIENCE) == (0 if ending == "stdin" else -ending)
        assert process.stdout.read() == ""
        errors = process.stderr.read()
    assert not any(map(is_running, pids))
    assert "starting with ***" in errors
    assert "s3cret" not in errors
    assert "Traceback" not in errors


class TestStderr:
    @pytest.fixture
    def process(self, write, request):
        config = write("mcp.json", {"mcpServers": {"s": unruly("extras")}})
        with started("gateway", "--config", config, *request.param) as process:
            yield process
            process.kill()

    @pytest.mark.parametrize("process", [[]], indirect=True)
    def test_a_client_that_never_reads_it_blocks_nothing(self, process):
        noise = {"words": "x" * 500 + "\n", "times": 2_000}
        assert not ask(process, "tools/call", name="shout", arguments=noise).get("isError")
        process.stdin.close()
        assert process.wait(PATIENCE) == 0

    @pytest.mark.parametrize(
        ("process", "lines"), [([], 0), (["--verbose"], 2)], indirect=["process"]
    )
    def test_verbose_logs_each_search_and_call_without_arguments(self, process, lines):
        ask(process, "tools/call", name="mcp_search_tools", arguments={"query": "add private"})
        ask(process, "tools/call", name="log", arguments={"note": "private"})
        logged = process.communicate(timeout=PATIENCE)[1]
        assert len(logged.splitlines()) == lines
        assert "private" not in logged


class TestHttp:
    async def test_a_session_is_only_for_questions_and_any_replica_serves_it(self, config):
        me = {"name": "test", "version": "1"}

        def hello(**capabilities):
            params = {"protocolVersion": "2025-11-25", "clientInfo": me}
            return {"method": "initialize", "params": params | {"capabilities": capabilities}}

        async with gateway_on_http(config) as url:
            assert "mcp-session-id" not in (await self.post(url, hello())).headers
            assert "mcp-session-id" in (await self.post(url, hello(elicitation={}))).headers
            elsewhere = {"Mcp-Session-Id": "of-another-replica"}
            assert "s__add" in (await self.list_tools(url, elsewhere)).text
            for size, status in (4 * 2**20 - 200, 200), (4 * 2**20, 413):
                params = {"name": "s__log", "arguments": {"note": "x" * size}}
                response = await self.post(url, {"method": "tools/call", "params": params})
                assert response.status_code == status

    @pytest.mark.parametrize("has_session", [False, True])
    async def test_cancellation_reaches_the_server(self, config, has_session):
        async def decline(*_):
            return types.ElicitResult(action="decline")

        options = {"mode": "legacy", "elicitation_callback": decline} if has_session else {}
        async with gateway_on_http(config) as url, Client(url, **options) as client:
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, "s__slow")
                await until_logged(client, "called", "slow")
                calls.cancel_scope.cancel()
            await until_logged(client, "cancelled")

    @both_eras
    async def test_replicas_need_no_session(self, config, mode):
        port = free_port()
        with listening([*COMMAND, "gateway", "--config", config, "--http", port], port):
            url = f"http://127.0.0.1:{port}/mcp"
            async with Client(url, mode=mode) as client:
                assert value(await client.call_tool("s__add", {"a": 1, "b": 2})) == 3
            response = await self.list_tools(url)  # with no handshake before it
        assert "s__add" in response.text
        assert "mcp-session-id" not in response.headers

    async def test_host_origin_and_token_are_checked(self):
        port, token = free_port(), {"Authorization": "Bearer letmein"}
        url = f"http://127.0.0.1:{port}/mcp"
        environment = os.environ | {"MCP_ROUTER_TOKEN": "letmein"}
        with listening([*COMMAND, "serve", "--http", f"127.0.0.1:{port}"], port, env=environment):
            for headers, status in (
                ({}, 401),
                ({"Authorization": "Bearer wrong"}, 401),
                (token | {"Host": "elsewhere.example"}, 421),
                (token | {"Origin": "https://elsewhere.example"}, 403),
                (token | {"Origin": "http://localhost:3000"}, 200),
            ):
                assert (await self.list_tools(url, headers)).status_code == status
            http = httpx2.AsyncClient(headers=token)
            async with http, Client(streamable_http_client(url, http_client=http)) as client:
                assert await names(client) == ["mcp_select"]

    @pytest.mark.parametrize(
        ("address", "message"),
        [("0.0.0.0:0", "needs a bearer token: set MCP_ROUTER_TOKEN"), ("99999", "should be PORT")],
    )
    def test_an_unsafe_or_bad_address_is_refused(self, address, message):
        result = run_here("serve", "--http", address)
        assert result.returncode == 2
        assert message in result.stderr

    async def list_tools(self, url, headers=None):
        return await self.post(url, {"method": "tools/list"}, headers)

    @staticmethod
    async def post(url, request, headers=None):
        accept = {"Accept": "application/json, text/event-stream"}
        async with httpx2.AsyncClient(headers=accept, timeout=PATIENCE) as http:
            request = {"jsonrpc": "2.0", "id": 1, **request}
            return await http.post(url, json=request, headers=headers)
