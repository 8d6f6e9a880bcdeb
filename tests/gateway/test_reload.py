"""Changes to the config apply while the gateway runs."""

import asyncio

import httpx2
import pytest
from mcp import types

from mcp_router.common.names import EXECUTE, GET_SCHEMA, SEARCH, SEARCH_REGEX
from mcp_router.common.text import to_json
from mcp_router.files.storage import write_whole

from live import gateway, gateway_on_http, is_running, names, shorten, text, unruly, until, value
from support import run

pytestmark = pytest.mark.anyio

SUM = {"a": 1, "b": 2}


@pytest.fixture
def save(tmp_path, monkeypatch):
    shorten(monkeypatch, poll=0.02)

    def save(servers, cell=None, **options):
        document = {"mcpServers": servers, "tool-router": options, "mcp-router": cell}
        write_whole(tmp_path / "mcp.json", to_json(document).encode())
        return tmp_path / "mcp.json"

    return save


async def log_of(client, server):
    return value(await client.call_tool(f"{server}__log"))


async def pid_of(client, server):
    return (await log_of(client, server))["pids"][0]


async def until_said(client, words, name, arguments=None, *, is_said=True):
    async def holds():
        return (words in text(await client.call_tool(name, arguments))) is is_said

    await until(holds)


async def test_servers_come_change_and_go_and_no_other_is_restarted(save):
    servers = {"kept": unruly(), "changed": unruly(), "removed": unruly()}
    async with gateway(save(servers)) as client:
        kept, changed, removed = [await pid_of(client, name) for name in servers]
        save({"kept": unruly(), "changed": unruly("+more"), "added": unruly()})
        await until_said(client, "There is no tool", "removed__log")
        assert value(await client.call_tool("changed__more"))["tool"] == "more"
        assert value(await client.call_tool("added__add", SUM)) == 3
        await until(lambda: not is_running(changed) and not is_running(removed))
        assert await pid_of(client, "kept") == kept


@pytest.mark.parametrize(
    ("entry", "change"),
    [
        ({}, {"exclude_tools": ["s__add"]}),
        ({"excludeTools": ["add"]}, {}),
        *(
            ({}, {"cell": {"overrides": {name: {"enabled": False}}}})
            for name in ("s__add", "s/add", "add")
        ),
    ],
)
async def test_a_tool_is_turned_off_and_on_without_a_restart(save, entry, change):
    async with gateway(save({"s": unruly()})) as client:
        pid = await pid_of(client, "s")
        save({"s": unruly() | entry}, **change)
        await until_said(client, "There is no tool", EXECUTE, {"tool_name": "add", "args": SUM})
        assert "s__add" not in text(await client.call_tool(SEARCH, {"query": "add two numbers"}))
        save({"s": unruly()})
        await until_said(client, "s__add", SEARCH, {"query": "add two numbers"})
        assert await pid_of(client, "s") == pid


async def test_the_files_beside_the_config_are_followed_too(save, write):
    write("mine.json", {})
    config = save({"s": unruly()}, {"overrides": "mine.json"})
    async with gateway(config) as client:
        write("mine.json", {"add": {"description": "Tally the sheep."}})
        await until_said(client, "Tally the sheep.", GET_SCHEMA, {"tool_name": "add"})
        write("mcp.taught.json", {"servers": {"s": {"tools": {"grow": {"by_hand": ["zorp it"]}}}}})
        await until_said(client, "s__grow", SEARCH, {"query": "zorp it"})


async def test_a_call_in_flight_finishes_on_a_server_that_is_removed(save):
    asked, may_answer = asyncio.Event(), asyncio.Event()

    async def answer(context, params):
        asked.set()
        await may_answer.wait()
        return types.ElicitResult(action="decline")

    async with gateway(save({"s": unruly("extras")}), elicitation_callback=answer) as client:
        pid = await pid_of(client, "s")
        call = asyncio.create_task(client.call_tool("s__ask"))
        await asked.wait()
        save({})
        await until_said(client, "There is no tool", "s__log")
        may_answer.set()
        assert value(await call)["action"] == "decline"
        await until(lambda: not is_running(pid))


@pytest.mark.parametrize(
    "broken",
    [
        '{"mcpServers": {',
        {"mcpServers": {}, "tool-router": {"active_groups": ["absent"]}},
        {"mcpServers": {}, "mcp-router": {"overrides": "absent.json"}},
        {"mcpServers": {}, "mcp-router": {"usage_log": "mcp.json"}},
    ],
)
async def test_a_config_that_does_not_load_leaves_the_last_good_one(save, write, broken):
    servers, query = {"s": unruly()}, {"query": "add two numbers"}
    async with gateway(save(servers)) as client:
        pid = await pid_of(client, "s")
        write("mcp.json", broken)
        await until_said(client, "its last good version is in force", SEARCH, query)
        save(servers)
        await until_said(client, "does not load", SEARCH, query, is_said=False)
        assert await pid_of(client, "s") == pid


async def test_setups_gateway_connects_without_a_config_and_says_why(save, write, monkeypatch):
    monkeypatch.setenv("MCP_ROUTER_LIST", str(write("assistant.json", {})))
    async with gateway(write("mcp.json", "{")) as client:
        assert "no server is served" in client.instructions
        save({"s": unruly()}, strategy="all")

        async def is_served():
            return "s__add" in await names(client)

        await until(is_served)


async def test_a_crashed_server_is_explained_mended_and_used_with_no_restart(save):
    config = save({"s": unruly("doomed")})
    async with gateway(config) as client:
        assert "'s' is unavailable" in text(await client.call_tool("s__add", SUM))
        status = await asyncio.to_thread(run, "status", "--config", config)
        assert status.returncode == 1
        assert "it last wrote: " in status.stdout
        assert f"Mend its entry in {config}" in status.stdout
        save({"s": unruly()})
        await until_said(client, "unavailable", "s__add", SUM, is_said=False)
        assert value(await client.call_tool("s__add", SUM)) == 3


async def test_an_unused_server_stops_but_not_in_a_call_and_starts_on_the_next(save):
    async with gateway(save({"s": unruly("extras")}, idle_timeout=0.1)) as client:
        pid = await pid_of(client, "s")
        await until(lambda: not is_running(pid))
        found = value(await client.call_tool(SEARCH, {"query": "add two numbers"}))
        assert (found["tools"][0]["name"], "unavailable" in found) == ("s__add", False)
        assert value(await client.call_tool("s__busy", {"seconds": 0.3})) == "done"


async def test_a_server_that_is_shut_out_is_never_named(save):
    servers = {"open": unruly(), "zorp": unruly("doomed"), "zorq": unruly("offering")}
    async with gateway(save(servers, active_groups=["open"])) as client:
        said = [client.instructions, str(await client.list_tools())]
        for name, arguments in [
            (SEARCH, {"query": "add two numbers"}),
            (SEARCH, {"query": "hotels in Lisbon"}),
            (SEARCH, {"query": ""}),
            (SEARCH, {"query": "add", "server": "zor"}),
            (SEARCH_REGEX, {"pattern": "."}),
            (GET_SCHEMA, {"tool_name": "zor__add"}),
            (EXECUTE, {"tool_name": "absent"}),
        ]:
            said.append(text(await client.call_tool(name, arguments)))
    assert [each for each in said if "zorp" in each or "zorq" in each] == []


async def test_a_server_may_be_named_as_our_section_is(save):
    async with gateway(save({"tool-router": unruly()})) as client:
        assert value(await client.call_tool("tool-router__add", SUM)) == 3


async def test_the_health_route_alone_needs_no_token(save, monkeypatch):
    monkeypatch.setenv("MCP_ROUTER_TOKEN", "a-token")
    async with gateway_on_http(save({})) as url, httpx2.AsyncClient() as http:
        health = await http.get(url.replace("/mcp", "/health"))
        assert (health.status_code, health.text) == (200, "ok")
        assert (await http.post(url, json={})).status_code == 401
