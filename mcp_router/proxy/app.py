"""The proxy as an ASGI app: one request in, one or more rounds upstream, and one reply out."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from typing import Any

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from mcp_router.common.text import inert, shortened
from mcp_router.core.overrides import MisspeltError
from mcp_router.proxy.replies import Json, Reply
from mcp_router.proxy.routing import Route, Router
from mcp_router.proxy.savings import Savings
from mcp_router.proxy.upstream import CHAT_PATH, Upstream, end_to_end
from mcp_router.serving.endpoint import error_body, error_response
from mcp_router.threads import in_thread

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 64 * 2**20
MOST_ROUNDS = 4
"""A model may search in three rounds. In the fourth it has no search tool."""


class _UnroutedError(Exception):
    """Selection failed, and the unchanged request would show tools that the config turns off."""


class Proxy:
    """Routes the tools of Chat Completions requests, and passes everything else on as it is."""

    def __init__(self, upstream: Upstream, router: Router, savings: Savings) -> None:
        self._upstream = upstream
        self._router = router
        self._savings = savings
        self._warned: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        with suppress(ClientDisconnect):
            if (body := await _read_body(request)) is None:
                limit = f"The request is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB."
                await error_response(413, limit)(scope, receive, send)
                return
            answering = asyncio.create_task(self._answer(request, body, send))
            # If the client hangs up, `answering` is cancelled. That closes the connection to the
            # upstream, which stops the model too.
            hanging_up = asyncio.ensure_future(receive())
            await asyncio.wait([answering, hanging_up], return_when=asyncio.FIRST_COMPLETED)
            hanging_up.cancel()
            if not answering.cancel():
                answering.result()

    async def _answer(self, request: Request, body: bytes, send: Send) -> None:
        async with AsyncExitStack() as at_the_end:
            exchange = _Exchange(self._upstream, request, at_the_end)
            try:
                route = await self._route(request, body)
                response = await (exchange.route(route) if route else exchange.relay(body))
                if request.url.path.endswith(CHAT_PATH) and response.status_code < 400:
                    at_the_end.callback(self._savings.note, route)
            except MisspeltError as error:
                response = error_response(400, f"MCP Router's config is wrong: {error}")
            except _UnroutedError as error:
                response = error_response(500, f"MCP Router's {error}, so nothing was sent.")
            except httpx2.RequestError as error:
                logger.warning("%s", exchange.failure(error))
                response = error_response(502, exchange.failure(error))
            try:
                await response(request.scope, _never, send)
            except httpx2.RequestError as error:  # the client sees its connection end early
                logger.warning("%s", exchange.failure(error))

    async def _route(self, request: Request, body: bytes) -> Route | None:
        if request.method != "POST" or not (b'"tools"' in body or b'"functions"' in body):
            return None
        try:
            return await in_thread(self._route_now, request, body)
        except MisspeltError:
            raise
        except Exception as error:  # a fault of ours must not cost the user their request
            # Only the type, since a message could quote the conversation.
            failure = f"selection failed ({type(error).__name__})"
            if self._router.turns_tools_off:
                raise _UnroutedError(failure) from None
            self._warn_once(f"{failure}, so every tool was sent")
            return None

    def _route_now(self, request: Request, body: bytes) -> Route | None:
        try:
            fields = json.loads(body)
        except ValueError:  # a body that is not JSON, such as an upload, may contain "tools" too
            return None
        if fields.get("tools") and request.url.path.endswith(CHAT_PATH):
            return self._router.route(fields, request.headers.get("authorization", ""))
        if fields.get("tools") or fields.get("functions"):
            api = inert(shortened(request.url.path.rpartition("/")[2], 80))
            self._warn_once(f"tools went by on /{api} unrouted: only `tools` on {CHAT_PATH} are")
        return None

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("%s", message)


class _Exchange:
    """The rounds with the upstream that answer one client request."""

    def __init__(self, upstream: Upstream, request: Request, stack: AsyncExitStack) -> None:
        self._upstream = upstream
        self._request = request
        self._stack = stack
        self._reply = Reply()
        self._rounds = 0

    async def relay(self, body: bytes) -> Response:
        """Send the request on as it is, and give back the upstream's response as it is."""
        return _relayed(await self._send(body, is_read=False))

    async def route(self, route: Route) -> Response:
        """Ask the model, and ask again for as long as it only searches."""
        if not route.has_search_tool:
            return await self.relay(_as_bytes(route.request(may_search=False)))
        response = await self._ask(route)
        if response.is_success and _is_stream(response):
            return _with_headers_of(response, StreamingResponse(self._stream(route, response)))
        while response.is_success:
            content = await response.aread()
            try:
                completion = json.loads(content)
                passed = self._reply.take_whole(completion)
            except (ValueError, LookupError, TypeError):  # not a completion, so pass it on
                return _with_headers_of(response, Response(content))
            if not await self._goes_on(route):
                content = content if passed is completion else _as_bytes(passed)
                return _with_headers_of(response, Response(content))
            response = await self._ask(route)
        return _relayed(response)

    def failure(self, error: httpx2.RequestError) -> str:
        """Describe a failure. Only a `ConnectError` is quoted, as others may hold an API key."""
        cause = str(error) if isinstance(error, httpx2.ConnectError) else ""
        return f"The upstream {self._upstream.name} failed: {cause or type(error).__name__}"

    async def _stream(self, route: Route, response: httpx2.Response) -> AsyncIterator[bytes]:
        try:
            while response.is_success and _is_stream(response):
                is_done = False
                async for event in _events_in(response):
                    if _data_of(event) == b"[DONE]":
                        is_done = True
                    elif passed := self._passed(event):
                        yield passed
                if not await self._goes_on(route):
                    if is_done:
                        yield b"data: [DONE]\n\n"
                    return
                response = await self._ask(route)
            error = await self._error_in(response)
        except httpx2.RequestError as fault:
            error = error_body(self.failure(fault))
        # The status line has gone out already, so the error goes as an event, as OpenAI's do.
        yield b"data: " + _as_bytes(error) + b"\n\ndata: [DONE]\n\n"

    def _passed(self, event: bytes) -> bytes:
        """The event as the client is to get it, or b"" if it is withheld."""
        # An event that is not a chunk is passed on as it is.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            chunk = json.loads(_data_of(event))
            if (passed := self._reply.take_chunk(chunk)) is None:
                return b""
            if passed != chunk:
                others = [line for line in event.splitlines() if not line.startswith(b"data:")]
                event = b"\n".join([*others, b"data: " + _as_bytes(passed)])
        return event + b"\n\n"

    async def _goes_on(self, route: Route) -> bool:
        """Answer the round's searches, and say whether the model is to be asked again."""
        if self._reply.has_search:
            await in_thread(route.answer, self._reply.message())
        if not self._reply.goes_on:
            return False
        self._reply.next_round(is_last=self._rounds + 1 == MOST_ROUNDS)
        return True

    async def _ask(self, route: Route) -> httpx2.Response:
        self._rounds += 1
        body = route.request(may_search=self._rounds < MOST_ROUNDS)
        return await self._send(_as_bytes(body), is_read=True)

    async def _send(self, body: bytes, *, is_read: bool) -> httpx2.Response:
        response = await self._upstream.send(self._request, body, is_read=is_read)
        self._stack.push_async_callback(response.aclose)
        return response

    async def _error_in(self, response: httpx2.Response) -> Json:
        with suppress(ValueError, LookupError, TypeError):
            return {"error": json.loads(await response.aread())["error"]}
        status = response.status_code
        return error_body(f"The upstream {self._upstream.name} answered a search with {status}.")


async def _read_body(request: Request) -> bytes | None:
    """The body, or None as soon as it is known to be over the limit."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)


async def _events_in(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Each server-sent event, unparsed, since a parser would drop the keep-alive comments."""
    pending = bytearray()
    async for piece in response.aiter_bytes():
        pending += piece.replace(b"\r", b"")
        if b"\n" in piece:  # avoids scanning a large event, such as an image, for every piece
            *events, pending = pending.split(b"\n\n")
            for event in events:
                yield bytes(event)
    if pending.strip():
        yield bytes(pending)


def _data_of(event: bytes) -> bytes:
    lines = [
        line.removeprefix(b"data:") for line in event.splitlines() if line.startswith(b"data:")
    ]
    return b"\n".join(lines).strip()


def _relayed(upstream_response: httpx2.Response) -> Response:
    response = StreamingResponse(upstream_response.aiter_raw(), upstream_response.status_code)
    response.raw_headers = end_to_end(upstream_response.headers.raw)
    return response


def _with_headers_of(upstream_response: httpx2.Response, response: Response) -> Response:
    """Give `response` the upstream's status and headers, except the body's length and encoding."""
    response.status_code = upstream_response.status_code
    response.raw_headers += end_to_end(
        upstream_response.headers.raw, b"content-length", b"content-encoding"
    )
    return response


def _is_stream(response: httpx2.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "")


def _as_bytes(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


async def _never() -> Message:
    """A `receive` that never returns. `Proxy` is itself waiting on the real one."""
    return await asyncio.Future[Message]()
