"""One fault costs one thing."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager
from itertools import permutations, product

import anyio
import psutil
import pytest

from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client import process, web
from mcp_router.router.client.replies import read_message

from live import (
    PROPER,
    free_port,
    listening,
    names,
    routing,
    shorten,
    text,
    unruly,
    unruly_on_http,
    until,
    until_logged,
    value,
)

pytestmark = pytest.mark.anyio

SECRET = "s3cret-value"
UNREADABLE = "its reply does not follow the protocol"


def reply(member):
    return '{"jsonrpc":"2.0","id":ID,' + member + "}"


def result(*blocks):
    return reply('"result":{"content":[' + ",".join(blocks) + "]}")


@asynccontextmanager
async def reached(transport, *flags, **timeouts):
    """A router over one unruly server, on stdio or on HTTP with `events` or `plain` JSON."""
    if transport == "stdio":
        async with routing({"s": unruly(*flags)}, timeouts) as router:
            yield router
        return
    with unruly_on_http(transport, *flags) as entry:
        async with routing({"s": entry}, timeouts) as router:
            yield router


async def pid_of(router):
    return value(await router.call_tool("log"))["pids"][0]


every_transport = pytest.mark.parametrize("transport", ["stdio", "events", "plain"])


class TestStarting:
    async def test_an_entry_that_cannot_be_read_costs_only_its_server(self):
        servers = {"good": unruly(), "unset": unruly(KEY="${NO_SUCH_VARIABLE}"), "odd": {"args": 1}}
        async with MultiSessionClient(servers) as client:
            states = {name: server.state for name, server in client.servers.items()}
            assert states == {"good": "ready", "odd": "unavailable", "unset": "unavailable"}
            assert "NO_SUCH_VARIABLE" in client.servers["unset"].error

    @pytest.mark.parametrize("flag", ["brittle", "aloof"])
    async def test_a_server_that_cannot_bear_the_probe_connects(self, flag, caplog):
        async with routing({"s": unruly(flag)}, {"start_timeout": 8}) as router:
            assert value(await router.call_tool("add", {"a": 1, "b": 2})) == 3
        assert not caplog.records

    async def test_a_url_that_refuses_streamable_http_is_tried_with_sse(self):
        port = free_port()
        with listening([*PROPER, "sse", port, "/events"], port):
            url = f"http://127.0.0.1:{port}"
            servers = {"s": {"url": f"{url}/events"}, "wrong": {"url": f"{url}/nothing"}}
            async with MultiSessionClient(servers) as client:
                assert client.servers["s"].state == "ready"
                assert client.servers["wrong"].error == "HTTP 404 Not Found"

    async def test_a_401_asks_for_a_login(self):
        with unruly_on_http(STATUS="401") as entry:
            async with MultiSessionClient({"wiki": entry}) as client:
                assert "`mcp-router login wiki`" in client.servers["wiki"].error


class TestListing:
    @pytest.mark.parametrize("flag", ["blank", "trailing"])
    async def test_an_empty_cursor_is_followed(self, flag, caplog):
        async with routing({"a": unruly(), "b": unruly(flag)}) as router:
            listed = await names(router)
        assert [name[1:] for name in listed[:8]] == [name[1:] for name in listed[8:]]
        assert not caplog.records

    @every_transport
    async def test_only_tools_for_a_model_are_listed_even_with_half_an_emoji(self, transport):
        async with reached(transport, "hidden") as router:
            tools = {tool.name: tool for tool in await router.list_tools()}
            assert "There is no tool" in text(await router.call_tool("app"))
        assert {"s__app", "s__both", "s__task"} & tools.keys() == {"s__both"}
        assert tools["s__halved"].description == "cut \ufffd"

    async def test_a_busy_server_that_announces_a_change_finishes_its_call(self):
        async with routing({"s": unruly("extras", "serial")}, {"start_timeout": 2}) as router:
            pid = await pid_of(router)
            assert value(await router.call_tool("busy", {"seconds": 3})) == "done"
            assert await pid_of(router) == pid

    @pytest.mark.parametrize("listing", [{"error": {"code": 1, "message": "no"}}, {"result": 1}])
    async def test_a_failed_listing_ends_no_call_and_loses_no_tool(self, listing, caplog):
        async with routing({"s": unruly("extras")}) as router:
            before = await names(router), await pid_of(router)
            await router.call_tool("sabotage", {"listing": listing, "crowd": 2})
            held = asyncio.create_task(router.call_tool("gather"))
            await until_logged(router, "called", "gather")
            assert value(await router.call_tool("busy", {"seconds": 0})) == "done"
            await until(lambda: "its last listing is kept" in caplog.text)
            await router.call_tool("gather")
            assert value(await held) == "done"
            assert (await names(router), await pid_of(router)) == before


class TestReplies:
    @every_transport
    async def test_what_can_be_delivered_is(self, transport):
        good = '{"type":"text","text":"kept"}'
        async with reached(transport, "extras") as router:
            for line, texts in {
                result(r'{"type":"text","text":"cut \ud83d"}'): ["cut \ufffd"],
                result(r'{"type":"text","text":"\ud83d\ude00 \\ud83d \udc00"}'): [
                    "😀 \\ud83d \ufffd"
                ],
                result('{"type":"text","text":"bad NOT_UTF8"}'): ["bad \ufffd"],
                result('{"type":"text","text":"a\tb"}'): ["a\tb"],
                result(good, '{"type":"video","data":"aGk="}'): [
                    "kept",
                    "[content of type 'video', not shown]",
                ],
                result('{"type":"json","json":[1]}', good): ['{"type":"json","json":[1]}', "kept"],
                reply('"result":{"content":"bare"}'): ["bare"],
                reply('"result":{"structuredContent":{"n":1}}'): [],
            }.items():
                delivered = await router.call_tool("raw", {"line": line})
                assert not delivered.is_error, text(delivered)
                assert [block.text for block in delivered.content] == texts
            assert delivered.structured_content == {"n": 1}
            assert len(text(await router.call_tool("big", {"size": 3 * 2**20}))) > 3 * 2**20

    @every_transport
    async def test_the_rest_fails_at_once_and_is_not_logged(self, transport, caplog):
        caplog.set_level(logging.INFO, "mcp_router")
        async with reached(transport, "extras") as router:
            pid = await pid_of(router)
            for line, cause in {
                reply('"error":"disk full"'): "disk full",
                reply('"error":{"message":"disk full"}'): "disk full",
                reply(r'"error":{"code":7,"message":"cut \ud83d"}'): "cut \ufffd",
                reply('"result":null'): UNREADABLE,
                reply('"result":["private"]'): UNREADABLE,
                reply('"result":{"content":[],"isError":"private"}'): UNREADABLE,
                reply('"result":{"content":[{"private'): UNREADABLE,
                reply('"result":{"private":' + "[" * 5000 + "]" * 5000 + "}"): UNREADABLE,
            }.items():
                failed = await router.call_tool("raw", {"line": line})
                assert failed.is_error
                assert cause in text(failed)
            assert await pid_of(router) == pid
        assert "private" not in caplog.text

    @every_transport
    async def test_one_that_is_too_large_names_the_limit(self, transport, monkeypatch):
        for module in (process, web):
            monkeypatch.setattr(module, "MAX_FILE_BYTES", 10_000)
        async with reached(transport, "extras", call_timeout=10) as router:
            pid = await pid_of(router)
            orders = permutations(["jsonrpc", "id", "result"])
            for size, order in product([10_000, 300_000], orders):
                failed = await router.call_tool("big", {"size": size, "order": order})
                assert failed.is_error
                assert "its reply is larger than the limit of 128 MiB" in text(failed)
            assert not (await router.call_tool("big", {"size": 9_000})).is_error
            assert await pid_of(router) == pid

    @pytest.mark.parametrize(
        "line",
        [
            "Listening on stdio",
            '{"id": 3, "level": "info"}',
            '{"jsonrpc":"2.0","id":3,"method":7}',
            '{"jsonrpc":"2.0","method":"notifications/message","params":{"id":3,',
            '{"method":"roots/list","params":{oops},"jsonrpc":"2.0","id":3}',
            '{"id": 3, "error": oops}',
        ],
    )
    def test_a_line_that_is_no_reply_fails_no_call(self, line):
        assert read_message(line) is None

    async def test_an_argument_that_cannot_be_sent_fails_only_its_call(self):
        async with routing({"s": unruly()}) as router:
            pid = await pid_of(router)
            await router.call_tool("log", {"note": "cut \ud83d"})
            assert await pid_of(router) == pid

    async def test_an_error_keeps_its_code_and_data_but_no_secret(self):
        error = {"code": -32050, "message": f"no {SECRET}", "data": {"key": [SECRET], "wait": 3}}
        echo = {"isError": True, "content": [{"type": "text", "text": f"bad key {SECRET}"}]}
        async with routing({"s": unruly("extras", "--token", SECRET)}) as router:
            failed = text(await router.call_tool("fail", error))
            assert text(await router.call_tool("rich", echo)) == "bad key ***"
        assert failed.endswith('no *** {"code":-32050,"data":{"key":["***"],"wait":3}}')


class TestCalls:
    async def test_progress_extends_the_timeout(self):
        async with routing({"s": unruly("extras")}, {"call_timeout": 1}) as router:
            assert value(await router.call_tool("tick", {"times": 8, "every": 0.2})) == "done"

    async def test_an_entrys_own_timeout_wins(self):
        async with routing({"s": unruly() | {"tool_timeout_sec": 0.2}}) as router:
            assert "within 0.2 s" in text(await router.call_tool("slow"))

    async def test_last_words_need_no_newline(self):
        async with MultiSessionClient({"s": unruly("extras")}) as client:
            dying = {"words": "out of memory", "then_exit": True}
            assert "out of memory" in text(await ToolRouter(client).call_tool("shout", dying))
            assert "out of memory" in client.servers["s"].error


class TestHttp:
    async def test_a_refusal_or_a_dropped_connection_fails_one_call_and_says_which(self):
        async with reached("events", "extras") as router:
            await router.call_tool("sabotage", {"crowd": 2})
            waiting = asyncio.create_task(router.call_tool("gather"))
            for arguments, cause in [
                ({"status": 400}, "HTTP 400 Bad Request"),
                ({"status": 401}, "mcp-router login s"),
                ({"status": 403}, "HTTP 403 Forbidden"),
                ({"status": 429}, "HTTP 429 Too Many Requests"),
                ({"status": 500}, "HTTP 500 Internal Server Error"),
                ({"drop": True}, "may or may not have taken effect"),
            ]:
                assert cause in text(await router.call_tool("log", arguments))
            await router.call_tool("gather")
            assert value(await waiting) == "done"

    async def test_a_restarted_server_that_answers_400_gets_a_new_session(self, tmp_path):
        port, journal = free_port(), tmp_path / "journal"
        client = MultiSessionClient({"s": {"url": f"http://127.0.0.1:{port}/mcp"}})
        router = ToolRouter(client)
        async with client:
            pids = []
            for _ in range(2):
                with unruly_on_http(port=port):
                    await until(lambda: client.servers["s"].state == "ready")
                    pids += value(await router.call_tool("log", {"journal": str(journal)}))["pids"]
        assert len(set(pids)) == 2
        assert journal.read_text() == "log" * 2

    async def test_a_server_that_hangs_is_left(self, monkeypatch):
        shorten(monkeypatch, cancel_write=0.2)
        with unruly_on_http() as entry:
            async with MultiSessionClient(
                {"s": entry}, start_timeout=1, call_timeout=0.5
            ) as client:
                router = ToolRouter(client)
                await until(lambda: client.servers["s"].state == "ready")
                server = psutil.Process(await pid_of(router))
                server.suspend()
                assert "did not answer" in text(await router.call_tool("log"))
                await until(lambda: "no answer within" in client.servers["s"].error)
                server.resume()
                assert await pid_of(router) == server.pid

    async def test_more_than_a_hundred_calls_can_be_in_flight(self):
        async with reached("events", "extras") as router:
            await router.call_tool("sabotage", {"crowd": 110})
            with anyio.fail_after(25):
                results = await asyncio.gather(*(router.call_tool("gather") for _ in range(110)))
        assert {json.loads(text(each)) for each in results} == {"done"}
