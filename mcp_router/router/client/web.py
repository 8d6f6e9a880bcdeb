"""The HTTP client under both of the SDK's HTTP transports.

This client handles each response before the SDK does. The SDK would lose the status of an HTTP
error, and would drop flawed messages that `read_message` can repair. An HTTP error or a dropped
connection fails only the request that met it.
"""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from http.client import responses
from typing import Any

import httpx2
from mcp import types
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared._per_request_error import PerRequestError

from mcp_router.common.limits import MAX_FILE_BYTES
from mcp_router.router.client.replies import TOO_LARGE, error_reply, read_message

# Event streams may be idle for ever, and each request has a timeout of its own.
_TIMEOUT = httpx2.Timeout(30, read=None)
_DELETE_SECONDS = 1.0
# Each call in flight holds a connection, so a limit would make slow calls fail the next ones.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)


class HttpFault(PerRequestError):
    """One request got an HTTP error status, or its connection failed.

    `PerRequestError` is the only error that the SDK's transports pass to the request's caller
    without closing. The SDK does not export that class, which is one reason to bound the SDK's
    minor version.
    """

    def __init__(self, cause: int | httpx2.RequestError) -> None:
        self.status = cause if isinstance(cause, int) else None
        self.error: types.ErrorData | None = None
        """The JSON-RPC error in the body."""
        self.may_need_new_session = isinstance(cause, httpx2.ConnectError)
        """The request did not run, perhaps because the server has restarted."""
        if isinstance(cause, int):
            super().__init__(f"HTTP {cause} {responses.get(cause, '')}".strip())
        else:
            # Only a ConnectError's message is safe to show. Other messages can quote a header.
            said = str(cause) if self.may_need_new_session else ""
            super().__init__(said or f"the connection failed ({type(cause).__name__})")


class WebClient(httpx2.AsyncClient):
    """An HTTP client that raises `HttpFault` for a failed request, and repairs the replies."""

    def __init__(self, headers: dict[str, str], auth: httpx2.Auth | None) -> None:
        super().__init__(headers=headers, auth=auth, timeout=_TIMEOUT, limits=_LIMITS)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Send a request. The response is examined only after `auth` has made its own retries."""
        if request.method == "DELETE":  # a hung server must not delay the end of its session
            request.extensions["timeout"] = httpx2.Timeout(_DELETE_SECONDS).as_dict()
        try:
            response = await super().send(request, **options)
            media_type = response.headers.get("content-type", "").lower()
            if response.is_success and media_type.startswith("text/event-stream"):
                return _with_body(response, stream=_RepairedEvents(response))
            if response.is_success and media_type.startswith("application/json"):
                return _with_body(response, content=(await _message_in(response)).encode())
            if response.is_error and _is_call(request):
                await response.aread()
                _raise_refusal(response)
        except httpx2.RequestError as error:
            if _is_call(request):
                raise HttpFault(error) from None
            raise
        return response


def _is_call(request: httpx2.Request) -> bool:
    """Whether the HTTP request carries a JSON-RPC request, whose caller can be told of a fault."""
    return request.method == "POST" and {"id", "method"} <= json.loads(request.content).keys()


def _raise_refusal(response: httpx2.Response) -> None:
    """Raise an `HttpFault` for an error status, unless the SDK should read the body's error."""
    fault = HttpFault(response.status_code)
    with suppress(ValueError, LookupError, TypeError):
        fault.error = types.ErrorData.model_validate(response.json()["error"])
    if response.status_code in (400, 404):
        if MCP_SESSION_ID in response.request.headers:
            fault.may_need_new_session = True  # the server may have forgotten the session
        elif fault.error:  # revision 2026-07-28 sends ordinary errors with these statuses
            return
    if retry_after := response.headers.get("retry-after"):
        fault.args = (f"{fault} (Retry-After: {retry_after})",)
    raise fault


def _with_body(response: httpx2.Response, **body: Any) -> httpx2.Response:
    headers = response.headers.copy()
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    return httpx2.Response(response.status_code, headers=headers, request=response.request, **body)


async def _message_in(response: httpx2.Response) -> str:
    """The repaired message in a JSON body. Reading stops at `MAX_FILE_BYTES`."""
    body = bytearray()
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_FILE_BYTES:
                return _too_large(response.request) if _is_call(response.request) else ""
    return _repaired(body.decode(response.encoding or "utf-8", errors="replace"))


def _too_large(call: httpx2.Request) -> str:
    """The message that stands in for a reply that is over the limit."""
    error = error_reply(json.loads(call.content)["id"], TOO_LARGE)
    return error.model_dump_json(exclude_unset=True)


def _repaired(text: str) -> str:
    message = read_message(text) if text else None
    return message.model_dump_json(by_alias=True, exclude_unset=True) if message else text


class _RepairedEvents(httpx2.AsyncByteStream):
    """An event stream with each event's message repaired."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        request = self._response.request
        try:
            async for event in httpx2.EventSource(self._response, max_event_size=MAX_FILE_BYTES):
                data = _repaired(event.data).replace("\n", " ")
                retry = "" if event.retry is None else f"retry: {event.retry}\n"
                yield f"event: {event.event}\nid: {event.id}\n{retry}data: {data}\n\n".encode()
        except httpx2.SSEError:  # an event is over the limit
            if not _is_call(request):
                raise httpx2.SSEError(TOO_LARGE) from None
            yield f"data: {_too_large(request)}\n\n".encode()

    async def aclose(self) -> None:
        await self._response.aclose()
