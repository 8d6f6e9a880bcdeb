"""The gateway's time beside a direct call and FastMCP's proxy, its start, load and tokens.

python benchmarks/gateway.py [overhead | start | under_load | tokens]...
"""

import asyncio
import json
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median

import psutil
from mcp import Client, StdioServerParameters, types

from mcp_router.core.profile import estimate_tokens
from mcp_router.files.reader import read_document
from mcp_router.router.client.listing import is_for_a_model

from sets import SHARED, load, table

HERE = Path(__file__).resolve().parent
NODE = HERE.parent / "tests/node/node_modules/@modelcontextprotocol"
EVERYTHING = NODE / "server-everything"
REPLAYED = {
    file.stem: {"command": sys.executable, "args": [str(HERE / "replay.py"), str(file)]}
    for file in sorted((SHARED / "data" / "servers").glob("*.json"))
}
REPLAYED_AT_START = ("git", "github", "playwright", "time")
ECHOING = {
    "server-everything (Node)": {"command": "node", "args": [str(EVERYTHING / "dist/index.js")]},
    "`replay.py` (the Python SDK)": REPLAYED["everything"],
}
# With its search transform, FastMCP does the gateway's job. Without, it only forwards.
PROXY = """
import json, sys
from fastmcp.server import create_proxy
from fastmcp.server.transforms.search import BM25SearchTransform

proxy = create_proxy({"mcpServers": {"s": json.loads(sys.argv[1])}})
if sys.argv[2] == "search":
    proxy.add_transform(BM25SearchTransform())
proxy.run(show_banner=False)
"""
SCRATCH = tempfile.TemporaryDirectory()
HELLO = {"message": "hello"}
STARTS = 5
TURNS, CALLS_IN_A_ROW = 10, 100
LOAD_CALLS, AT_ONCE = 5_000, 50


@asynccontextmanager
async def gateway(servers: dict[str, dict], **options: object) -> AsyncIterator[Client]:
    config = Path(SCRATCH.name, "mcp.json")
    options["start_timeout"] = 120  # 21 servers start at once, on a small machine
    config.write_text(json.dumps({"mcpServers": servers, "tool-router": options}))
    args = ["-m", "mcp_router", "gateway", "--config", str(config)]
    async with python(*args, XDG_CONFIG_HOME=SCRATCH.name, APPDATA=SCRATCH.name) as client:
        yield client


def proxy(server: dict, kind: str) -> Client:
    return python("-c", PROXY, json.dumps(server), kind, FASTMCP_LOG_LEVEL="ERROR")


def python(*args: str, **env: str) -> Client:
    """On the older handshake, since FastMCP needs client and server to speak one revision."""
    program = StdioServerParameters(command=sys.executable, args=list(args), env=env)
    return Client(program, mode="legacy")


async def echo(client: Client, message: str) -> str:
    call = {"tool_name": "echo", "args": {"message": message}}
    return (await client.call_tool("mcp_execute_tool", call)).content[0].text


async def tokens() -> None:
    rows = []
    for name, options in {
        "`all`": {"strategy": "all"},
        "`all`, compact schemas": {"strategy": "all", "compact_schemas": True},
        "`groups`: filesystem, git": {"strategy": "groups", "active_groups": "filesystem, git"},
        "`search`": {"strategy": "search"},
    }.items():
        async with gateway(REPLAYED, **options) as client:
            if name == "`search`":
                answers = await searches(client)
            tools = await settled_listing(client)
        cost = sum(estimate_tokens(t.name, t.description or "", t.input_schema) for t in tools)
        rows.append([name, len(tools), cost])
    listed = [
        tool for file in SHARED.glob("data/servers/*") for tool in read_document(file)["tools"]
    ]
    assert rows[0][1] >= sum(is_for_a_model(types.Tool.model_validate(tool)) for tool in listed)
    rows = [[name, count, f"{cost:,}", f"{cost / rows[0][2]:.1%}"] for name, count, cost in rows]
    print(table(["strategy", "tools listed", "tokens", "of `all`"], rows))
    print(f"\nA search's answer: {fmean(len(text) / 4 for text in answers):,.0f} tokens\n")


async def settled_listing(client: Client) -> list:
    """The gateway answers before its slowest servers are up, so wait for a quiet machine."""
    await client.list_tools()
    while psutil.cpu_percent(interval=2) > 30:
        await asyncio.sleep(0)
    return (await client.list_tools(cache_mode="bypass")).tools


async def search(client: Client, query: str) -> str:
    return (await client.call_tool("mcp_search_tools", {"query": query})).content[0].text


async def searches(client: Client) -> list[str]:
    while "unavailable" in json.loads(await search(client, "wait")):
        await asyncio.sleep(1)
    return [await search(client, case["query"]) for case in load("real_mcp")[1] if case["relevant"]]


async def timed(call: Callable[[], Awaitable[object]]) -> list[float]:
    times = []
    for _ in range(CALLS_IN_A_ROW):
        start = time.perf_counter()
        await call()
        times.append(1e3 * (time.perf_counter() - start))
    return times


async def overhead() -> None:
    """In turns, for a machine whose speed drifts. Turns of one call would slow the direct ones."""
    rows = []
    for name, server in ECHOING.items():
        async with (
            Client(StdioServerParameters(**server), mode="legacy") as own,
            gateway({"s": server}) as routed,
            proxy(server, "search") as searching,
            proxy(server, "plain") as plain,
        ):
            calls = [
                partial(own.call_tool, "echo", HELLO),
                partial(echo, routed, "hello"),
                partial(searching.call_tool, "call_tool", {"name": "echo", "arguments": HELLO}),
                partial(plain.call_tool, "echo", HELLO),
            ]
            times: list[list[float]] = [[] for _ in calls]
            for call in calls:
                assert "hello" in str(await call())
            for _ in range(TURNS):
                for call, taken in zip(calls, times, strict=True):
                    taken.extend(await timed(call))
        medians = [median(taken) for taken in times]
        rows.append([f"{name}, median ms", *(f"{ms:.2f}" for ms in medians)])
        rows.append(
            ["the gateway's time as a multiple", *(f"{medians[1] / ms:.2f}" for ms in medians)]
        )
    heads = ["an echo", "direct", "the gateway", "FastMCP's proxy with search", "without"]
    print(table(heads, rows), end="\n\n")


async def start() -> None:
    """From starting the gateway to the first search's answer, and all its processes' memory."""
    servers = {
        name: {"command": "node", "args": [str(NODE / f"server-{name}/dist/index.js"), *args]}
        for name, args in {"everything": [], "filesystem": [SCRATCH.name], "memory": []}.items()
    } | {name: REPLAYED[name] for name in REPLAYED_AT_START}

    async def once(lazy: bool) -> tuple[float, float, float]:
        began = time.perf_counter()
        async with gateway(servers, lazy=lazy) as client:
            while "unavailable" in json.loads(await search(client, "read a file")):
                await asyncio.sleep(0.1)
            searched = time.perf_counter()
            size = sum(each.memory_info().rss for each in psutil.Process().children(recursive=True))
            assert "hello" in await echo(client, "hello")
            return searched - began, size / 1e6, time.perf_counter() - searched

    await once(lazy=True)  # saves the listings
    rows = []
    for lazy in (False, True):
        runs = [await once(lazy) for _ in range(STARTS)]
        seconds, size, call = map(median, zip(*runs, strict=True))
        rows.append([f"`lazy: {json.dumps(lazy)}`", f"{seconds:.1f}", f"{size:.0f}", f"{call:.2f}"])
    heads = [f"{len(servers)} servers", "first search, s", "MB", "first call, s"]
    print(table(heads, rows), end="\n\n")


async def under_load() -> None:
    numbers = iter(range(1, LOAD_CALLS + 1))
    right, megabytes = [], []
    async with gateway({"s": ECHOING["server-everything (Node)"]}) as client:
        [process] = psutil.Process().children()

        async def caller() -> None:
            for number in numbers:
                right.append(await echo(client, f"#{number}") == f"Echo: #{number}")
                if number % 1_000 == 0:
                    megabytes.append(f"{process.memory_info().rss / 1e6:.1f}")

        await asyncio.gather(*(caller() for _ in range(AT_ONCE)))
    print(f"{sum(right):,} of {LOAD_CALLS:,} calls, {AT_ONCE} at a time, got their own answer.")
    print(f"The gateway's MB after each thousand: {', '.join(megabytes)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, start, under_load, tokens)}
    with SCRATCH:
        for name in sys.argv[1:] or parts:
            asyncio.run(parts[name]())
