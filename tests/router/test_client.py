import logging
import sys

import anyio
import httpx2
import pytest

from mcp_router.router import MultiSessionClient, ToolRouter

from live import (
    PROPER,
    free_port,
    is_running,
    listening,
    names,
    routing,
    shorten,
    text,
    unruly,
    until,
    value,
)

pytestmark = pytest.mark.anyio
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")

SECRET = "s3cret-value"


async def test_bad_servers_do_not_hold_up_the_good_and_are_named():
    servers = {
        "good": unruly("banner"),
        "dead": unruly("doomed"),
        "hung": unruly("mute"),
        "missing": {"command": "no-such-program-anywhere"},
    }
    async with routing(servers, {"start_timeout": 2}, strategy="search") as router:
        found = value(await router.call_tool("mcp_search_tools", {"query": "add numbers"}))
        failed = await router.call_tool("hung__add")
    assert found["tools"][0]["name"] == "good__add"
    assert set(found["unavailable"]) == {"dead", "hung", "missing"}
    assert "no-such-program-anywhere" in found["unavailable"]["missing"]
    assert "Server 'hung' is unavailable: no answer within 2 s" in text(failed)


async def test_work_begins_while_a_straggler_is_still_starting(monkeypatch):
    shorten(monkeypatch, straggler=0.1)
    async with MultiSessionClient(
        {"a": unruly(), "b": unruly("mute")}, start_timeout=600
    ) as client:
        assert [server.state for server in client.servers.values()] == ["ready", "starting"]


@posix
@pytest.mark.parametrize("flags", [[], ["family"]])
async def test_a_crash_is_reported_never_replayed_and_the_server_comes_back(tmp_path, flags):
    journal = tmp_path / "journal"
    async with MultiSessionClient({"s": unruly(*flags)}) as client:
        router = ToolRouter(client)
        before, pids = await names(router), value(await router.call_tool("log"))["pids"]
        crashed = await router.call_tool("crash", {"journal": str(journal)})
        assert "may or may not have taken effect" in text(crashed)
        assert client.servers["s"].state == "unavailable"
        assert await names(router) == before
        assert value(await router.call_tool("add", {"a": 1, "b": 1})) == 2  # after a short wait
        assert not any(map(is_running, pids))
    assert journal.read_text() == "crash"


async def test_retries_back_off(monkeypatch):
    delays, bound = [], anyio.move_on_after
    monkeypatch.setattr(anyio, "move_on_after", lambda delay: delays.append(delay) or bound(0.01))
    async with MultiSessionClient({"s": {"command": "no-such-program-anywhere"}}, start_timeout=99):
        await until(lambda: len(delays) >= 16)
    delays = [delay for delay in delays if delay != 99]
    assert delays[:8] == [0.5, 1, 2, 4, 8, 16, 30, 30]


async def test_a_late_call_is_cancelled_and_the_connection_kept():
    async with routing({"s": unruly()}, {"call_timeout": 1}) as router:
        assert "did not answer within 1 s" in text(await router.call_tool("slow"))
        assert len(value(await router.call_tool("log"))["cancelled"]) == 1


async def test_a_server_that_freezes_is_replaced():
    async with MultiSessionClient({"s": unruly()}, start_timeout=2, call_timeout=1) as client:
        router = ToolRouter(client)
        [pid] = value(await router.call_tool("log"))["pids"]
        assert (await router.call_tool("freeze")).is_error
        await until(lambda: not is_running(pid))
        await until(lambda: client.servers["s"].state == "ready")
        assert value(await router.call_tool("log"))["pids"] != [pid]


@posix
async def test_secrets_reach_no_log_error_or_repr(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("KEY", SECRET)
    servers = {"a": unruly("banner", SECRET=SECRET), "b": unruly("doomed", SECRET="${KEY}")}
    async with MultiSessionClient(servers) as client:
        leaked = text(await ToolRouter(client).call_tool("leak"))
        written = f"{leaked} {client.servers} {caplog.text}"
    assert "the key *** was refused" in leaked
    assert "starting with ***" in caplog.text
    assert SECRET not in written
    assert "\x1b[2J" not in written


async def test_a_server_gets_the_proxy_and_the_certificates_but_shows_no_password(monkeypatch):
    proxy = "http://ada:open-sesame@proxy.invalid:3128"
    network = {"HTTPS_PROXY": proxy, "no_proxy": "localhost", "NODE_EXTRA_CA_CERTS": "/ca.pem"}
    network |= {"NO_PROXY": "localhost", "REQUESTS_CA_BUNDLE": "/ca.pem"}
    for name, setting in {**network, "SOME_KEY": SECRET}.items():
        monkeypatch.setenv(name, setting)
    async with routing({"s": unruly("extras", NO_PROXY="its own")}) as router:
        variables = value(await router.call_tool("variables"))
        failed = await router.call_tool("fail", {"code": 1, "message": f"cannot reach {proxy}"})
    assert {name: variables[name] for name in network} == network | {"NO_PROXY": "its own"}
    assert ("SSL_CERT_DIR" in variables, "SOME_KEY" in variables) == (True, False)
    assert "cannot reach http://ada:***@proxy.invalid:3128" in text(failed)


class Stamp(httpx2.Auth):
    def auth_flow(self, request):
        request.headers["Authorization"] = "Bearer stamped"
        yield request


@pytest.mark.parametrize(("kind", "path"), [("http", "mcp"), ("sse", "sse")])
async def test_http_and_sse_carry_each_clients_own_headers_and_auth(kind, path):
    port = free_port()

    def client(user, **options):
        entry = {"url": f"http://127.0.0.1:{port}/{path}", "headers": {"X-User": user}}
        return MultiSessionClient({"s": entry}, **options)

    async def header(client, name):
        return text(await ToolRouter(client).call_tool("header", {"name": name}))

    with listening([*PROPER, kind, port], port) as server:
        async with client("first", auth={"s": Stamp()}) as one, client("second") as other:
            assert [await header(c, "x-user") for c in (one, other)] == ["first", "second"]
            assert [await header(c, "authorization") for c in (one, other)] == [
                "Bearer stamped",
                "",
            ]
            server.kill()
            server.wait()
            assert "unavailable" in await header(one, "x-user")
            await until(lambda: one.servers["s"].state == "unavailable")
            with listening([*PROPER, kind, port], port):
                await until(lambda: one.servers["s"].state == "ready")
                assert await header(one, "x-user") == "first"


async def test_changes_are_followed_on_the_newest_revision():
    async with MultiSessionClient({"s": {"command": PROPER[0], "args": PROPER[1:]}}) as client:
        router = ToolRouter(client)
        assert not (await router.call_tool("grow")).is_error
        await until(lambda: len(client.servers["s"].tools) == 4)
        assert text(await router.call_tool("bake")) == "baked"


async def test_a_closed_client_says_so_and_can_be_opened_again(caplog):
    client = MultiSessionClient({"s": unruly()})
    router = ToolRouter(client)
    for _ in range(2):
        assert "the client is not open" in text(await router.call_tool("log"))
        async with client:
            assert not (await router.call_tool("log")).is_error
    assert not caplog.records
