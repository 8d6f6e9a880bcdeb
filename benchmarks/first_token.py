"""The time to the first token from a real llama.cpp, directly and through the proxy.

    python benchmarks/first_token.py LLAMA_SERVER MODEL.gguf

The shared make_gguf.py makes a model. It is too small to call tools, so the replies are scripted,
and only times and counts are taken. Each way gets a new server, whose cache is empty.
"""

import argparse
import json
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import httpx2

from proxying import judge_proxy, load_average, proxy, started
from sets import SHARED, table

SERVERS = ("filesystem", "git", "memory", "slack", "time")
FLAGS = ("--ctx-size", 16_384, "--parallel", 1, "--jinja", "--offline", "--host", "127.0.0.1")
TURNS = {
    "first": ("What time is it in Tokyo?", "It is nine in the morning."),
    "later, needing no tool": ("Thanks, that is what I thought.", "You are welcome."),
    "later, needing a new tool": ("Post that to the Slack channel.", "Done."),
}


def tools() -> list[dict]:
    listed = []
    for server in SERVERS:
        catalog = json.loads((SHARED / "data" / "servers" / f"{server}.json").read_bytes())
        listed += [tool | {"id": f"{server}/{tool['name']}"} for tool in catalog["tools"]]
    return judge_proxy.definitions(listed)


def first_token(url: str, request: dict) -> list[str]:
    """The seconds to the first chunk, the prompt's tokens, and how many of those were cached."""
    start = time.perf_counter()
    options = {"json": request, "timeout": None, "trust_env": False}
    with httpx2.stream("POST", f"{url}/chat/completions", **options) as response:
        events = httpx2.EventSource(response.raise_for_status())
        chunks = [(time.perf_counter(), each.json()) for each in events if each.data != "[DONE]"]
    seconds, timings = chunks[0][0] - start, chunks[-1][1]["timings"]
    cached = timings["cache_n"]
    return [f"{seconds:.2f}", f"{timings['prompt_n'] + cached:,}", f"{cached:,}"]


def conversation(url: str) -> Iterator[list[str]]:
    messages = [{"role": "system", "content": "You are a helpful assistant."}]
    request = {"messages": messages, "tools": tools(), "stream": True, "max_tokens": 1}
    for name, (message, reply) in TURNS.items():
        messages.append({"role": "user", "content": message})
        yield [name, *first_token(url, request)]
        messages.append({"role": "assistant", "content": reply})


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("server", type=Path)
    parser.add_argument("model", type=Path)
    options = parser.parse_args()
    rows = []
    for way in ("direct", "through the proxy"):
        with (
            started(options.server, "--model", options.model, *FLAGS, "--port") as llama,
            nullcontext(llama) if way == "direct" else proxy(llama.url) as server,
        ):
            rows += [[way, *row] for row in conversation(server.url)]
    header = [f"{len(tools())} tools", "message", "first token, s", "prompt tokens", "cached"]
    print(table(header, rows))
    print(load_average())


if __name__ == "__main__":
    main()
