"""Serving MCP over Streamable HTTP, with as little state as possible, to suit replicas.

Requests are served without sessions, with one exception. A client older than revision 2026-07-28
can be asked a question only within a session, so it gets a session if it declares elicitation or
roots. An older client without a session gets no questions and no change notifications, and its
`notifications/cancelled` has no effect. A 2026-07-28 client needs no session: it subscribes to
changes, and cancels a request by closing it.

A replica that does not know a request's session serves the request without a session. The answer to
a question must reach the replica that asked, so a load balancer should be sticky.

A request body over the SDK's limit of 4 MiB gets status 413.
"""

import json
import logging
from contextlib import suppress
from typing import Any

from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_router.serving.endpoint import Endpoint

logger = logging.getLogger(__name__)

# The endpoint checks Host and Origin for every path, before the SDK sees a request.
_CHECKED_ALREADY = TransportSecuritySettings(enable_dns_rebinding_protection=False)


async def serve_http(server: Server[Any], endpoint: Endpoint, *, asks_questions: bool) -> None:
    """Serve at `/mcp` until stopped. A server that asks no questions needs no sessions."""
    app: ASGIApp = server.streamable_http_app(
        stateless_http=True, transport_security=_CHECKED_ALREADY
    )
    sessions = StreamableHTTPSessionManager(server, security_settings=_CHECKED_ALREADY)
    if asks_questions:
        app = _with_sessions(sessions.handle_request, app)
    logger.info("listening on %s/mcp", endpoint.url)
    async with sessions.run():
        await endpoint.serve(app, health_path="/health")


def _with_sessions(stateful: ASGIApp, stateless: ASGIApp) -> ASGIApp:
    """An app that uses `stateful` for the clients that need a session, and else `stateless`."""

    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/mcp":
            return await stateless(scope, receive, send)
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        is_session_unknown = False

        async def send_if_known(message: Message) -> None:
            nonlocal is_session_unknown
            is_session_unknown = is_session_unknown or message.get("status") == 404
            if not is_session_unknown:
                await send(message)

        if MCP_SESSION_ID in request.headers or _needs_session(body):
            await stateful(scope, _replaying(body, receive), send_if_known)
            if not is_session_unknown:
                return None
        return await stateless(scope, _replaying(body, receive), send)

    return RequestBodyLimitMiddleware(either, DEFAULT_MAX_REQUEST_BODY_SIZE)


def _needs_session(body: bytes) -> bool:
    """Whether this is a handshake that declares elicitation or roots."""
    with suppress(ValueError, RecursionError):
        match json.loads(body) if b'"initialize"' in body else None:
            case {"method": "initialize", "params": {"capabilities": dict(declared)}}:
                return "elicitation" in declared or "roots" in declared
    return False


def _replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives the body again, after we have read it from the real `receive`."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
