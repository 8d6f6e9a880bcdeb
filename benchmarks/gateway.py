"""The gateway's time beside a direct call and FastMCP's proxy, its start, load and tokens.

    python benchmarks/gateway.py [overhead | start | under_load | tokens | searches]...
    python benchmarks/gateway.py soak [--minutes 12] [--full-log]

`searches` times a search for each of real_mcp's queries over its 21 servers' tools: in this
process, and as a client on stdio sees it. The first pass meets cold caches. The usage log is off;
`soak` times a search with it on.

`soak` runs only when named. With both logs on, it searches with ever-new queries, calls the first
tool of each answer, and reads the gateway's memory each minute. It rests for most of the time.
`--full-log` begins with a usage log that is at its bound, as after months of use.
"""

import argparse
import asyncio
import json
import random
import string
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median, quantiles

import psutil
from mcp import Client, StdioServerParameters, types

from mcp_router import Catalog
from mcp_router.core.profile import estimate_tokens
from mcp_router.files.reader import read_document
from mcp_router.files.usage import MAX_LOG_BYTES, Use
from mcp_router.menu.menu import DEFAULT_BUDGET_TOKENS, DEFAULT_MAX_TOOLS, Menu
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
PASSES = 5
REST = 4  # the soak's pause, as a multiple of the time that a search and its call took


@asynccontextmanager
async def gateway(
    servers: dict[str, dict], usage_log: str | None = None, **options: object
) -> AsyncIterator[Client]:
    config = Path(SCRATCH.name, "mcp.json")
    options["start_timeout"] = 120  # 21 servers start at once, on a small machine
    sections = {"tool-router": options, "mcp-router": {"usage_log": usage_log}}
    config.write_text(json.dumps({"mcpServers": servers, **sections}))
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
                answers = await search_answers(client)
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


async def wait_for_servers(client: Client) -> None:
    while "unavailable" in json.loads(await search(client, "wait")):
        await asyncio.sleep(1)


async def search_answers(client: Client) -> list[str]:
    await wait_for_servers(client)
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


async def searches() -> None:
    tools, cases = load("real_mcp")
    queries = [case["query"] for case in cases]
    catalog = Catalog(tools)
    menu = Menu(list(catalog), DEFAULT_BUDGET_TOKENS, DEFAULT_MAX_TOOLS, {})

    async def search_here(query: str) -> object:
        return menu.search(catalog, query)

    rows = [["a search, in the process", *await spread(search_here, queries)]]
    async with gateway(REPLAYED, activity_log=True) as client:
        await wait_for_servers(client)
        rows.append(["a search, for a client", *await spread(partial(search, client), queries)])
    heads = [f"ms, {len(tools)} tools", "first pass: median", "95th", "later: median", "95th"]
    print(table(heads, rows), end="\n\n")


async def spread(ask: Callable[[str], Awaitable[object]], queries: list[str]) -> list[str]:
    """The median and 95th percentile of the first pass, and then those of the others."""
    times = []
    for query in queries * PASSES:
        began = time.perf_counter()
        await ask(query)
        times.append(1e3 * (time.perf_counter() - began))
    figures = []
    for taken in (times[: len(queries)], times[len(queries) :]):
        figures += [median(taken), quantiles(taken, n=20)[-1]]
    return [f"{ms:.2f}" for ms in figures]


def new_uses() -> Iterator[Use]:
    """real_mcp's queries without end, each with a word that was never seen."""
    chance = random.Random(0)
    cases = [case for case in load("real_mcp")[1] if case["relevant"]]
    while True:
        case = chance.choice(cases)
        word = "".join(chance.choices(string.ascii_lowercase, k=8))
        yield Use(query=f"{case['query']} {word}", relevant=case["relevant"])


def fill(log: Path, uses: Iterator[Use]) -> None:
    with log.open("wb") as file:
        while file.tell() < MAX_LOG_BYTES:
            file.write(f"{next(uses).line()}\n".encode())


async def search_and_call(client: Client, query: str) -> float:
    """Returns the search's seconds."""
    began = time.perf_counter()
    reply = json.loads(await search(client, query))
    seconds = time.perf_counter() - began
    names = [tool["name"] for tool in reply["tools"]] + list(reply.get("others", {}))
    if names:
        await client.call_tool("mcp_execute_tool", {"tool_name": names[0], "args": {}})
    return seconds


async def soak(minutes: int, full_log: bool) -> None:
    log = Path(SCRATCH.name, "usage.jsonl")
    log.touch()
    uses = new_uses()
    if full_log:
        fill(log, uses)
    async with gateway(REPLAYED, str(log), activity_log=True, check_arguments=False) as client:
        [process] = psutil.Process().children()
        await wait_for_servers(client)
        print(table(["minute", "MB", "usage log, kB", "searches", "a search's median ms"], []))
        for minute in range(1, minutes + 1):
            times = []
            end = time.perf_counter() + 60
            while (began := time.perf_counter()) < end:
                times.append(await search_and_call(client, next(uses).query))
                await asyncio.sleep(REST * (time.perf_counter() - began))
            megabytes = process.memory_info().rss / 1e6
            kilobytes = log.stat().st_size / 1e3
            sizes = f"{megabytes:.1f} | {kilobytes:.0f}"
            print(f"| {minute} | {sizes} | {len(times)} | {1e3 * median(times):.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, start, under_load, tokens, searches)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--minutes", type=int, default=12)
    parser.add_argument("--full-log", action="store_true")
    given = parser.parse_args()
    parts["soak"] = partial(soak, given.minutes, given.full_log)
    with SCRATCH:
        for name in given.parts:
            asyncio.run(parts[name]())
