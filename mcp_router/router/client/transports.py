"""Opening the streams to one server, over stdio, Streamable HTTP or SSE."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import TracebackType
from typing import Any, Self

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcp_router.common.errors import InputError
from mcp_router.common.validation import parse
from mcp_router.router.client.process import child_server
from mcp_router.router.client.reporter import Reporter
from mcp_router.router.client.web import WebClient
from mcp_router.router.client.windows import windows_child_server
from mcp_router.servers.spec import ServerSpec


@asynccontextmanager
async def open_transport(
    spec: ServerSpec, auth: httpx2.Auth | None, report: Reporter, on_close: Callable[[], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """Connect to a server, and yield the read and write streams.

    `report` gets the lines that a stdio server prints. `on_close` is called when the connection
    ends, unless we cancelled it.
    """
    headers = spec.headers
    if spec.url and spec.headers_helper:
        helped = await _headers_from_helper(spec)
        report.learn_headers(helped.values())
        headers = dict(httpx2.Headers(headers)) | dict(httpx2.Headers(helped))
        if "authorization" in headers:
            auth = None
    async with AsyncExitStack() as stack:
        transport: Any
        if spec.type == "sse":
            transport = sse_client(
                spec.url,
                httpx_client_factory=lambda *_, **__: WebClient(headers, auth),
                max_sse_event_size=None,  # `WebClient` enforces the size limit
            )
        elif spec.type == "http":
            transport = streamable_http_client(
                spec.url,
                http_client=await stack.enter_async_context(WebClient(headers, auth)),
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            )
        elif sys.platform == "win32":
            transport = windows_child_server(spec, report.log)
        else:
            transport = child_server(spec, report.log)
        received, to_send = await stack.enter_async_context(transport)
        yield _ClosureReportingStream(received, on_close), to_send


async def _headers_from_helper(spec: ServerSpec) -> dict[str, str]:
    """Run the entry's `headersHelper` as Claude Code does: in a shell, for each connection."""
    about = {"CLAUDE_CODE_MCP_SERVER_NAME": spec.name, "CLAUDE_CODE_MCP_SERVER_URL": spec.url}
    env = {name: value for name, value in os.environ.items() if not name.startswith("MCP_ROUTER_")}
    done = await anyio.run_process(
        spec.headers_helper, stdin=subprocess.DEVNULL, check=False, env=env | about
    )
    if done.returncode:  # the command's output is not shown, because it may hold a secret
        raise InputError(f"its headersHelper exited with status {done.returncode}")
    with suppress(ValueError):
        printed = {"type": spec.type, "url": spec.url, "headers": json.loads(done.stdout)}
        return parse(ServerSpec, printed).headers
    raise InputError("its headersHelper should print a JSON object of names and values")


class _ClosureReportingStream:
    """A read stream that calls `on_close` when the SDK stops reading it.

    The SDK itself reports a closed connection only to the requests in flight.
    """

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
        if not isinstance(error, asyncio.CancelledError):  # a cancellation comes from us
            self._on_close()
        await self._stream.aclose()
