"""The proxy's time and memory beside LiteLLM's, its streams under load, and what it saves.

    python benchmarks/proxy.py [overhead | streams | chart]... [--litellm PATH]

`overhead` times a warm request of workday's tools and 200 KB of messages, to an upstream that
answers at once. PATH is the `litellm` command of an environment that has `litellm[proxy]`.

`streams` holds 50 streams open, and measures the longest gap between two chunks of any of them:
first at rest, and then while another request brings a catalog that must be indexed.

`chart` redraws docs/cost.svg: the mean of the shared judge's coding chats that last for ten turns,
at the judge's prices.
"""

import argparse
import asyncio
import json
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median, quantiles

import httpx2
import matplotlib.pyplot as plt

from proxying import HEADERS, KEY, Server, judge_proxy, load_average, proxy, started
from sets import load, table

HERE = Path(__file__).resolve().parent
CHART = HERE.parent / "docs" / "cost.svg"
TOOLS, CASES = load("workday")
EVERY_TOOL = judge_proxy.definitions(TOOLS)

TURNS, MESSAGE_BYTES = 40, 200_000
ROUNDS, REQUESTS_IN_A_ROW = 10, 20
STREAMS = 50
SYSTEM_PROMPT = 48_000  # characters, as in the judge's coding chats
CHART_TURNS = 10
CHARACTERS_A_TOKEN = 4
GREY = "#7d8590"  # it can be read on white and on black


def instant() -> AbstractContextManager[Server]:
    return started(sys.executable, HERE / "instant.py")


def litellm(command: Path, upstream: str) -> AbstractContextManager[Server]:
    flags = ["--model", "openai/instant", "--api_base", upstream, "--host", "127.0.0.1", "--port"]
    keys = {"LITELLM_MASTER_KEY": KEY, "OPENAI_API_KEY": "none"}
    return started(command, *flags, **keys, LITELLM_LOCAL_MODEL_COST_MAP="True")


def conversation() -> list[dict]:
    """Turns in which the user speaks, the model reads a file, and then it answers."""
    line = '    print("a line of code", number)\n'
    result = line * (MESSAGE_BYTES // TURNS // len(line))
    messages = []
    for number, case in enumerate(CASES[:TURNS]):
        function = {"name": "read", "arguments": "{}"}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages += [
            {"role": "user", "content": case["query"]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
            {"role": "assistant", "content": "Done."},
        ]
    return messages


def body_of(messages: list[dict], tools: list[dict], **fields: object) -> bytes:
    request = {"model": "openai/instant", "messages": messages, "tools": tools, **fields}
    return json.dumps(request, separators=(",", ":")).encode()


def milliseconds(client: httpx2.Client, server: Server, body: bytes) -> float:
    start = time.perf_counter()
    client.post(f"{server.url}/chat/completions", content=body).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def overhead(options: argparse.Namespace) -> None:
    history = conversation()
    with ExitStack() as stack:
        client = stack.enter_context(httpx2.Client(headers=HEADERS, timeout=60, trust_env=False))
        direct = stack.enter_context(instant())
        servers = {"direct": direct, "MCP Router": stack.enter_context(proxy(direct.url))}
        if options.litellm:
            servers["LiteLLM"] = stack.enter_context(litellm(options.litellm, direct.url))
        body = body_of(history, EVERY_TOOL)
        first = {name: milliseconds(client, server, body) for name, server in servers.items()}

        # Each request ends in a message that is new, so none is answered wholly from a cache.
        news = iter(CASES[TURNS:])
        times: dict[str, list[float]] = {name: [] for name in servers}
        for _ in range(ROUNDS):  # the servers take turns, so that a busy moment hits them alike
            lasts = [next(news)["query"] for _ in range(REQUESTS_IN_A_ROW)]
            bodies = [
                body_of([*history, {"role": "user", "content": x}], EVERY_TOOL) for x in lasts
            ]
            for name, server in servers.items():
                times[name] += [milliseconds(client, server, each) for each in bodies]

        rows = []
        for name, server in servers.items():
            added = median(times[name]) - median(times["direct"])
            figures = [first[name], median(times[name]), quantiles(times[name], n=20)[-1], added]
            memory = "" if server is direct else f"{server.megabytes():.0f}"
            rows.append([name, *(f"{each:.1f}" for each in figures), memory])
    title = f"{len(EVERY_TOOL)} tools, {len(body) // 1000} KB in all"
    print(table([title, "first, ms", "median, ms", "p95, ms", "added, ms", "MB"], rows))
    print(load_average(), end="\n\n")


async def under_load(url: str, newcomer: bytes | None) -> tuple[list[float], float]:
    """The gaps between the streams' chunks once all have begun, and the newcomer's time, in ms."""
    body = body_of([{"role": "user", "content": "Hello."}], EVERY_TOOL, stream=True)
    all_begun = asyncio.Barrier(STREAMS + 1)
    address = f"{url}/chat/completions"

    async def arrivals() -> list[float]:
        times = []
        async with client.stream("POST", address, content=body) as response:
            response.raise_for_status()
            await all_begun.wait()
            async for line in response.aiter_lines():
                if line:
                    times.append(time.perf_counter())
        return times

    async with httpx2.AsyncClient(headers=HEADERS, timeout=60, trust_env=False) as client:
        await client.post(address, content=body_of([], EVERY_TOOL))  # their own catalog is warm
        running = asyncio.gather(*(arrivals() for _ in range(STREAMS)))
        await all_begun.wait()
        start = time.perf_counter()
        if newcomer:
            (await client.post(address, content=newcomer)).raise_for_status()
        end = time.perf_counter()
        every_stream = await running
    if min(times[-1] for times in every_stream) < end:
        sys.exit("A stream ended before the catalog was indexed. The machine is too busy.")
    gaps = [1000 * (later - earlier) for each in every_stream for earlier, later in pairwise(each)]
    return gaps, 1000 * (end - start)


def streams(options: argparse.Namespace) -> None:
    new_tools = judge_proxy.definitions(load("strangers")[0])
    newcomer = body_of([{"role": "user", "content": "Hello."}], new_tools)
    rows = []
    with instant() as direct, proxy(direct.url) as routed:
        for name, server, request in (
            ("direct", direct, None),
            ("MCP Router", routed, None),
            (f"MCP Router, indexing {len(new_tools)} tools", routed, newcomer),
        ):
            gaps, wait = asyncio.run(under_load(server.url, request))
            figures = [median(gaps), quantiles(gaps, n=100)[-1], max(gaps)]
            row = [name, *(f"{each:.0f}" for each in figures), f"{wait:.0f}" if request else ""]
            rows.append([*row, "" if server is direct else f"{server.megabytes():.0f}"])
    title = f"{STREAMS} streams, a chunk each 50 ms"
    print(table([title, "median gap, ms", "p99, ms", "longest, ms", "indexing, ms", "MB"], rows))
    print(load_average(), end="\n\n")


def costs_by_turn(
    model: judge_proxy.Model, url: str | None, tools: list[dict], chats: list
) -> list[float]:
    """The mean cost of a chat after each of its turns, in millions of tokens at the full price."""
    costs = []

    def noting(turns: list) -> Iterator[judge_proxy.Turn]:
        """The judge takes the next turn only when it has billed the last one."""
        start = model.cost
        costs.append([0.0])
        for turn in turns:
            yield turn
            costs[-1].append(model.cost - start)

    judge_proxy.replay(model, url, tools, SYSTEM_PROMPT, map(noting, chats))
    # The judge ends a chat that outgrows the context.
    whole = [each for each in costs if len(each) > CHART_TURNS]
    return [fmean(each) / CHARACTERS_A_TOKEN / 1e6 for each in zip(*whole, strict=True)]


def chart(options: argparse.Namespace) -> None:
    chats = [turns[:CHART_TURNS] for turns in judge_proxy.coding(CASES)]
    chats = [turns for turns in chats if len(turns) == CHART_TURNS]
    model = judge_proxy.Model({tool["function"]["name"] for tool in EVERY_TOOL})
    with judge_proxy.serving(model) as upstream, proxy(upstream) as routed:
        lines = {
            "every tool": costs_by_turn(model, None, EVERY_TOOL, chats),
            "the proxy": costs_by_turn(model, routed.url, EVERY_TOOL, chats),
            "no servers": costs_by_turn(model, None, judge_proxy.definitions([]), chats),
        }
    rows = [[name, f"{costs[-1]:.2f}"] for name, costs in lines.items()]
    print(table([f"after {CHART_TURNS} turns", "millions of tokens"], rows), end="\n\n")
    draw(lines)


def draw(lines: dict[str, list[float]]) -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 11}
    plt.rcParams |= {"font.family": "sans-serif", "font.sans-serif": ["Arial", "DejaVu Sans"]}
    coloured = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    plt.rcParams |= dict.fromkeys(coloured, GREY)
    figure, panel = plt.subplots(figsize=(7, 3.6), layout="constrained")
    styles = [("#d9730d", "-"), ("#2f81f7", "-"), (GREY, "--")]
    for (name, costs), (colour, dashes) in zip(lines.items(), styles, strict=True):
        panel.plot(costs, dashes, color=colour, linewidth=2, label=f"{name}: {costs[-1]:.2f}")
    panel.set_title(f"The cost of a coding chat with {len(TOOLS)} tools, counting the prompt cache")
    panel.set(xlabel="The user's messages", ylabel="Millions of full-price input tokens")
    panel.set(xlim=(0, CHART_TURNS), ylim=(0, None))
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False)
    figure.savefig(CHART, transparent=True, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    parts = {"overhead": overhead, "streams": streams, "chart": chart}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--litellm", type=Path)
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part](options)
