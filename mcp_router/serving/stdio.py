"""Serving MCP on stdin and stdout."""

import os
import select
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import redirect_stdout
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

_STDIN, _STDOUT = 0, 1
_CHUNK = 2**16


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until the client leaves."""
    pipes: Any = _Pipes() if _are_pipes() else None
    try:
        async with stdio_server(pipes, pipes) as (received, to_send):
            with redirect_stdout(sys.stderr):  # stdout carries only the protocol
                await server.run(received, to_send, server.create_initialization_options())
    except* ConnectionError:  # the client left without waiting for its answer
        pass


def _are_pipes() -> bool:
    """Whether the event loop can wait on stdin and stdout.

    The loop cannot wait on a regular file, or on any pipe under Windows. Sockets count as pipes,
    because Node connects its child processes with sockets.
    """
    modes = (os.fstat(end).st_mode for end in (_STDIN, _STDOUT))
    return sys.platform != "win32" and all(stat.S_ISFIFO(m) or stat.S_ISSOCK(m) for m in modes)


class _Pipes:
    """Reads stdin and writes stdout on the event loop.

    The SDK's default streams use a worker thread three times for each call, which is slower.
    """

    async def __aiter__(self) -> AsyncIterator[str]:
        line = bytearray()
        while chunk := await _read():
            for piece in chunk.splitlines(keepends=True):
                line += piece
                if line.endswith(b"\n"):
                    yield line.decode(errors="replace")
                    line.clear()
        if line:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode())
        while rest:
            if not select.select([], [_STDOUT], [], 0)[1]:
                await anyio.wait_writable(_STDOUT)
            # A pipe that is ready takes this much without blocking.
            rest = rest[os.write(_STDOUT, rest[: select.PIPE_BUF]) :]

    async def flush(self) -> None:
        """Do nothing, because `write` does not buffer."""


async def _read() -> bytes:
    await anyio.wait_readable(_STDIN)
    return os.read(_STDIN, _CHUNK)
