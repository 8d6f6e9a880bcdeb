"""Helpers for the tests that run servers."""

import asyncio
import inspect
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace

import anyio
import psutil
from mcp import Client, StdioServerParameters
from mcp.client._memory import InMemoryTransport

from mcp_router.cli.gateway import gateway_from
from mcp_router.cli.live import endpoint_from
from mcp_router.cli.parser import build_parser
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client.pool import Pool

from support import COMMAND, NODE, ROOT

UNRULY = ROOT / "tests" / "router" / "unruly.py"
PROPER = [sys.executable, str(UNRULY.with_name("proper.py"))]
PATIENCE = 30  # a bound on a hang, never a measure of speed
_SDK_TIMINGS = {
    "cancel_write": "mcp.shared.jsonrpc_dispatcher._ABANDON_WRITE_TIMEOUT",
    "refresh_backoff": "mcp.client.oauth._backoff._BACKOFF_SECONDS",  # one for each failure
}


def unruly(*flags, **env):
    return {"command": sys.executable, "args": [str(UNRULY), *flags], "env": env}


@contextmanager
def unruly_on_http(*flags, port=None, **env):
    """The entry of an unruly server that listens on loopback."""
    port = port or free_port()
    with listening([sys.executable, UNRULY, f":{port}", *flags], port, env=os.environ | env):
        yield {"url": f"http://127.0.0.1:{port}/mcp"}


def real_servers(folder):
    def server(name, *args, **env):
        script = (
            NODE / "node_modules" / "@modelcontextprotocol" / f"server-{name}" / "dist/index.js"
        )
        return {"command": "node", "args": [str(script), *args], "env": env}

    return {
        "everything": server("everything"),
        "filesystem": server("filesystem", str(folder)),
        "memory": server("memory", MEMORY_FILE_PATH=str(folder / "memory.jsonl")),
    }


@asynccontextmanager
async def routing(servers, timeouts=None, **options):
    async with MultiSessionClient(servers, **timeouts or {}) as client:
        yield ToolRouter(client, **options)


@asynccontextmanager
async def _gateway_here(config, *flags):
    """What `mcp-router gateway` serves, in this process: a transport, or with `--http` a URL.

    Nothing else in the tests knows how a gateway is put together.
    """
    args = build_parser().parse_args(["gateway", "--config", str(config), *flags])
    built = gateway_from(args)
    if endpoint := endpoint_from(args.http):
        with endpoint.listener, in_a_thread(built.run(endpoint)):
            yield f"http://127.0.0.1:{endpoint.listener.getsockname()[1]}/mcp"
        return
    try:
        yield InMemoryTransport(built.server)
    finally:
        await built.stop()


@contextmanager
def in_a_thread(work):
    """Run a coroutine on a loop of its own, so that none of its tasks outlives the block."""
    is_over = threading.Event()

    async def main():
        task = asyncio.create_task(work)
        await asyncio.to_thread(is_over.wait)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with ThreadPoolExecutor() as threads:
        running = threads.submit(asyncio.run, main())
        try:
            yield
        finally:
            is_over.set()
            running.result(PATIENCE)


@asynccontextmanager
async def gateway(config, *flags, **options):
    """A client of a gateway in memory."""
    async with _gateway_here(config, *flags) as transport, Client(transport, **options) as client:
        yield client


def gateway_on_http(config, *flags):
    """The URL of a gateway in this process that listens on loopback."""
    return _gateway_here(config, "--http", "0", *flags)


def gateway_process(config, *flags, **options):
    """A client of the real command, on its stdio."""
    args = [*COMMAND[1:], "gateway", "--config", str(config), *flags]
    server = StdioServerParameters(command=COMMAND[0], args=args, env=dict(os.environ))
    return Client(server, **options)


def shorten(monkeypatch, **seconds):
    """Replace timings, for the clients and gateways that this process builds next."""
    for name, value in seconds.items():
        if name in _SDK_TIMINGS:
            monkeypatch.setattr(_SDK_TIMINGS[name], value)
        else:
            timings = replace(Pool.timings, **{name: value})
            monkeypatch.setattr(Pool, "timings", timings)


def text(result):
    return result.content[0].text


def value(result):
    assert not result.is_error, text(result)
    return json.loads(text(result))


async def names(source):
    listed = await source.list_tools()
    return [tool.name for tool in getattr(listed, "tools", listed)]


async def until(condition):
    with anyio.fail_after(PATIENCE):
        while not (await found if inspect.isawaitable(found := condition()) else found):
            await anyio.sleep(0.02)


async def until_logged(source, kind, entry=None):
    """Wait until an unruly server's log has this entry of a kind, or any."""

    async def is_logged():
        entries = value(await source.call_tool("log"))[kind]
        return entry in entries if entry else entries

    await until(is_logged)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, **options):
    """Run a command of ours that serves on a loopback port."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not _accepts(port):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield process
        finally:
            process.kill()  # a graceful stop would wait for the streams that are still open


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
