"""Helpers for the tests that run servers."""

import inspect
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager

import anyio
import psutil
from mcp import Client, StdioServerParameters

from mcp_router.router import MultiSessionClient, ToolRouter

from support import COMMAND, NODE, ROOT

UNRULY = ROOT / "tests" / "router" / "unruly.py"
PROPER = [sys.executable, str(UNRULY.with_name("proper.py"))]
PATIENCE = 30  # a bound on a hang, never a measure of speed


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


def gateway(config, *flags, **options):
    args = [*COMMAND[1:], "gateway", "--config", str(config), *flags]
    return Client(StdioServerParameters(command=COMMAND[0], args=args), **options)


@contextmanager
def gateway_on_http(config, *flags):
    """The URL of a gateway that listens on loopback."""
    port = free_port()
    with listening([*COMMAND, "gateway", "--config", config, "--http", port, *flags], port):
        yield f"http://127.0.0.1:{port}/mcp"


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
