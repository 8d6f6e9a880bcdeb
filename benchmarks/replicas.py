"""Two gateways behind a real nginx, with one killed under load.

    python benchmarks/replicas.py NGINX [CONF]

NGINX is the program. CONF is `nginx.conf` of this folder by default, and is moved to free ports.

SDK clients of each kind call an echo tool without a pause. Half of them are first asked a question
by the tool. Halfway through, the busier replica gets SIGKILL. No client repeats a call. The tool
notes each run in a file, so a call that ran twice is seen even if its client saw nothing wrong.
Each client has a loopback address of its own, as nginx tells them apart by that. This needs Linux.
"""

import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server
from mcp.server.stdio import stdio_server

HERE = Path(__file__).resolve().parent
TOKEN = secrets.token_hex()
SECONDS = 20
CLIENTS_OF_A_KIND = 8
TOOL_SECONDS = 0.2  # so that the kill finds calls that have begun to run
PATIENCE_SECONDS = 10


@dataclass
class Kind:
    """A kind of client, and what became of its calls."""

    name: str
    mode: str
    is_asked: bool
    outcomes: dict[str, str] = field(default_factory=dict)
    """By each call's message, which is unique."""


async def serve_echo(runs: Path) -> None:
    """The server that each replica starts."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        tool = types.Tool(name="echo", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.Result:
        message = params.arguments["message"]
        if params.arguments["ask"] and not params.input_responses:
            form = {"type": "object", "properties": {"message": {"type": "string"}}}
            asked = types.ElicitRequestFormParams(message=message, requested_schema=form)
            question = types.ElicitRequest(params=asked)
            return types.InputRequiredResult(input_requests={"again": question})
        with runs.open("a") as file:
            print(message, file=file)
        await asyncio.sleep(TOOL_SECONDS)
        if params.input_responses:
            message = params.input_responses["again"].content["message"]
        return types.CallToolResult(content=[types.TextContent(text=message)])

    server = Server("echo", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_healthy(port: int) -> bool:
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def running(command: list[str], port: int, **env: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, env=os.environ | env) as process:
        try:
            while not is_healthy(port):
                assert process.poll() is None, f"{command[0]} did not start"
                time.sleep(0.2)
            yield process
        finally:
            process.terminate()


@contextmanager
def replica(runs: Path, port: int) -> Iterator[subprocess.Popen]:
    runs.touch()
    server = {"command": sys.executable, "args": [str(HERE / "replicas.py"), "--echo", str(runs)]}
    config = runs.with_suffix(".json")
    config.write_text(json.dumps({"mcpServers": {"s": server}}))
    command = [sys.executable, "-m", "mcp_router", "gateway", "--config", str(config)]
    env = {"MCP_ROUTER_TOKEN": TOKEN, "XDG_CONFIG_HOME": str(runs.parent)}
    with running([*command, "--http", str(port)], port, **env) as process:
        yield process


@contextmanager
def nginx(program: str, conf: Path, folder: Path, ports: list[int]) -> Iterator[None]:
    """Only the ports are changed, and where nginx keeps its files."""
    text = conf.read_text()
    for written, port in enumerate(ports, start=8000):
        text = text.replace(f":{written};", f":{port};")
    files = "access_log off;"
    for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"):
        files += f" {kind}_temp_path {folder / kind};"
    moved = folder / "nginx.conf"
    moved.write_text(text.replace("http {", "http { " + files))
    settings = f"daemon off; pid {folder / 'nginx.pid'};"
    if os.geteuid() == 0:  # the default user may not exist, and could not write in the folder
        settings += " user root;"
    command = [program, "-c", str(moved), "-e", str(folder / "nginx.log"), "-g", settings]
    with running(command, ports[0]):
        yield


@asynccontextmanager
async def connected(url: str, kind: Kind, address: str) -> AsyncIterator[Client]:
    async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        # The question is the call's message, so one that came to the wrong client spoils the echo.
        own_message = f"{address} {params.message.split()[1]}"
        return types.ElicitResult(action="accept", content={"message": own_message})

    http = httpx2.AsyncClient(
        transport=httpx2.AsyncHTTPTransport(local_address=address),
        headers={"Authorization": f"Bearer {TOKEN}"},
        timeout=None,
    )
    # By default, a reply that is cut short ends the client, and not just the call.
    transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
    callback = answer if kind.is_asked else None
    async with http, Client(transport, mode=kind.mode, elicitation_callback=callback) as client:
        yield client


async def outcome_of(client: Client, message: str, ask: bool) -> str:
    call = {"tool_name": "echo", "args": {"message": message, "ask": ask}}
    try:
        result = await client.call_tool("mcp_execute_tool", call, PATIENCE_SECONDS)
    except MCPError as error:
        return f"failed: {error.message}"
    text = result.content[0].text
    if result.is_error:
        return f"failed: {text}"
    return "right" if text == message else "crossed"


async def keep_calling(url: str, kind: Kind, address: str, end: float) -> None:
    async with connected(url, kind, address) as client:
        number = 0
        while time.monotonic() < end:
            number += 1
            message = f"{address} {number}"
            kind.outcomes[message] = await outcome_of(client, message, kind.is_asked)
            if kind.outcomes[message] != "right":
                await asyncio.sleep(TOOL_SECONDS)


async def load(url: str, kinds: list[Kind], replicas: dict[Path, subprocess.Popen]) -> None:
    end = time.monotonic() + SECONDS
    async with asyncio.TaskGroup() as group:
        for number, kind in enumerate(kinds * CLIENTS_OF_A_KIND, start=2):
            group.create_task(keep_calling(url, kind, f"127.0.0.{number}", end))
        await asyncio.sleep(SECONDS / 2)
        busier = max(replicas, key=lambda runs: runs.stat().st_size)
        replicas[busier].kill()
        clients = set(busier.read_text().split()[::2])
        print(f"The killed replica served {len(clients)} of {number - 1} clients.\n")


def report(kinds: list[Kind], runs: Counter[str]) -> None:
    print("| clients | calls | right | failed | of those, had run | crossed | ran twice |")
    print("| --- " * 7 + "|")
    causes: Counter[str] = Counter()
    for kind in kinds:
        counts: Counter[str] = Counter()
        for message, outcome in kind.outcomes.items():
            counts["calls"] += 1
            counts[outcome.partition(":")[0]] += 1
            counts["twice"] += runs[message] > 1
            if outcome.startswith("failed"):
                counts["had run"] += runs[message] > 0
                causes[f"{kind.name}: {outcome}"] += 1
        columns = ("calls", "right", "failed", "had run", "crossed", "twice")
        print("|", kind.name, *(f"| {counts[column]}" for column in columns), "|")
    print()
    for cause, count in causes.items():
        print(f"{count} of {cause}")


def main(program: str, conf: str | Path = HERE / "nginx.conf") -> None:
    kinds = [
        Kind("2026-07-28", "2026-07-28", is_asked=False),
        Kind("2026-07-28, asked", "2026-07-28", is_asked=True),
        Kind("older", "legacy", is_asked=False),
        Kind("older, asked", "legacy", is_asked=True),
    ]
    ports = [free_port(), free_port(), free_port()]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        replicas = {}
        for port in ports[1:]:
            file = folder / f"{port}.txt"
            replicas[file] = stack.enter_context(replica(file, port))
        stack.enter_context(nginx(program, Path(conf), folder, ports))
        asyncio.run(load(f"http://127.0.0.1:{ports[0]}/mcp", kinds, replicas))
        runs: Counter[str] = Counter()
        for file in replicas:
            runs.update(file.read_text().splitlines())
    report(kinds, runs)


if __name__ == "__main__":
    if sys.argv[1] == "--echo":
        asyncio.run(serve_echo(Path(sys.argv[2])))
    else:
        main(*sys.argv[1:])
