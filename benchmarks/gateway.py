"""The gateway's tokens, its time beside a direct call, and its behaviour under load."""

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
from mcp import Client, StdioServerParameters

from mcp_router import Catalog
from mcp_router.core.profile import estimate_tokens

from sets import SHARED, load, table

HERE = Path(__file__).resolve().parent
EVERYTHING = HERE.parent / "tests/node/node_modules/@modelcontextprotocol/server-everything"
REPLAYED = {
    file.stem: {"command": sys.executable, "args": [str(HERE / "replay.py"), str(file)]}
    for file in sorted((SHARED / "data" / "servers").glob("*.json"))
}
ECHOING = {
    "server-everything (Node)": {"command": "node", "args": [str(EVERYTHING / "dist/index.js")]},
    "`replay.py` (the Python SDK)": REPLAYED["everything"],
}
TURNS, CALLS_IN_A_ROW = 10, 100
LOAD_CALLS, AT_ONCE = 5_000, 50


@asynccontextmanager
async def gateway(servers: dict[str, dict], **options: object) -> AsyncIterator[Client]:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "mcp.json")
        options["start_timeout"] = 120  # 21 servers start at once, on a small machine
        config.write_text(json.dumps({"mcpServers": servers, "tool-router": options}))
        args = ["-m", "mcp_router", "gateway", "--config", str(config)]
        async with Client(StdioServerParameters(command=sys.executable, args=args)) as client:
            yield client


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
    assert rows[0][1] == len(Catalog.load(SHARED / "data" / "servers"))
    rows = [[name, count, f"{cost:,}", f"{cost / rows[0][2]:.1%}"] for name, count, cost in rows]
    print(table(["strategy", "tools listed", "tokens", "of `all`"], rows))
    print(f"\nA search's answer: {fmean(len(text) / 4 for text in answers):,.0f} tokens\n")


async def settled_listing(client: Client) -> list:
    """The gateway answers before its slowest servers are up."""
    await client.list_tools()
    await asyncio.sleep(10)
    return (await client.list_tools(cache_mode="bypass")).tools


async def searches(client: Client) -> list[str]:
    async def search(query: str) -> str:
        return (await client.call_tool("mcp_search_tools", {"query": query})).content[0].text

    while "unavailable" in json.loads(await search("wait")):
        await asyncio.sleep(1)
    return [await search(case["query"]) for case in load("real_mcp")[1] if case["relevant"]]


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
        async with Client(StdioServerParameters(**server)) as own, gateway({"s": server}) as routed:
            assert "hello" in await echo(routed, "hello")
            times = [], []
            for _ in range(TURNS):
                times[0].extend(await timed(partial(own.call_tool, "echo", {"message": "hello"})))
                times[1].extend(await timed(partial(echo, routed, "hello")))
        direct, through = map(median, times)
        rows.append([name, f"{direct:.2f}", f"{through:.2f}", f"{through / direct:.1f}×"])
    print(table(["median ms", "direct", "through the gateway", "ratio"], rows), end="\n\n")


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
    for part in (overhead, under_load, tokens):
        asyncio.run(part())
