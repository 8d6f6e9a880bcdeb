"""Opening the streams to one server, over stdio, Streamable HTTP or SSE."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from mcp_router.router.client.process import child_server
from mcp_router.router.client.web import WebClient
from mcp_router.router.config.spec import ServerSpec


@asynccontextmanager
async def open_transport(
    spec: ServerSpec,
    auth: httpx2.Auth | None,
    log: Callable[[str], None],
    on_close: Callable[[], None],
) -> AsyncIterator[tuple[Any, Any]]:
    """The two streams of a session. `log` gets what a child prints, and `on_close` its end."""
    async with AsyncExitStack() as stack:
        transport: Any
        if spec.type == "sse":
            transport = sse_client(
                spec.url,
                httpx_client_factory=lambda *_, **__: WebClient(spec.headers, auth),
                max_sse_event_size=None,  # `WebClient` has the limit
            )
        elif spec.type == "http":
            transport = streamable_http_client(
                spec.url,
                http_client=await stack.enter_async_context(WebClient(spec.headers, auth)),
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            )
        elif sys.platform == "win32":  # there the SDK ends the whole tree, with a job object
            parameters = StdioServerParameters(
                command=spec.command,
                args=list(spec.args),
                env=spec.inherited | spec.env,
                cwd=spec.cwd,
            )
            nowhere = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115
            transport = stdio_client(parameters, errlog=nowhere)
        else:
            transport = child_server(spec, log)
        received, to_send = await stack.enter_async_context(transport)
        yield _Watched(received, on_close), to_send


class _Watched:
    """A read stream that says when the session is done with it. The SDK tells only callers."""

    def __init__(self, stream: Any, on_close: Callable[[], None]) -> None:
        self._stream = stream
        self._on_close = on_close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not isinstance(error, asyncio.CancelledError):  # that is our own doing
            self._on_close()
        await self._stream.aclose()
