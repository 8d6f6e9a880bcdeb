"""Serving over Streamable HTTP, so that replicas can stand behind any load balancer.

That means keeping no sessions, with one exception. A client before revision 2026-07-28 can be
asked a question only within a session, so one that offers to answer questions is given one. A
replica that does not know the session serves the request without it.
"""

import ipaddress
import json
import logging
import re
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Any

import uvicorn
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecuritySettings,
)
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_router.common.errors import InputError, quoted

logger = logging.getLogger(__name__)

_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\]):)?(?P<port>[0-9]{1,5})", re.ASCII)
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True)
class Endpoint:
    """A listening socket, the host that it was asked for under, and the token that guards it."""

    listener: socket.socket
    host: str
    token: str = field(repr=False)


def listen(address: str, token: str, token_source: str) -> Endpoint:
    """Bind `[HOST:]PORT`. Any host but loopback needs a token."""
    found = _ADDRESS.fullmatch(address)
    if not found or int(found["port"]) > 65_535:
        raise InputError(f"should be PORT or HOST:PORT (got {quoted(address)})")
    host = found["host"] or _LOOPBACK_NAMES[0]
    if not token and not _is_loopback(host):
        raise InputError(f"{host} is not loopback, so it needs a bearer token: set {token_source}")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(found["port"])), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None
    # asyncio sets this only on sockets of its own making; without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Endpoint(listener, host, token)


async def serve_http(server: Server[Any], endpoint: Endpoint, asks_questions: bool) -> None:
    """Serve at `/mcp` until stopped. A server that asks no questions needs no sessions."""
    hosts = [name + port for name in (*_LOOPBACK_NAMES, endpoint.host) for port in ("", ":*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts,
        allowed_origins=[f"http://{host}" for host in hosts],
        # Behind a load balancer, Host is a name that we cannot know. The token stands in for it.
        validate_host=_is_loopback(endpoint.host),
    )
    app: ASGIApp = server.streamable_http_app(stateless_http=True, transport_security=security)
    sessions = StreamableHTTPSessionManager(server, security_settings=security)
    if asks_questions:
        app = _with_sessions(sessions.handle_request, app)
    if endpoint.token:
        app = _requiring(endpoint.token, app)
    app = _with_health_route(app)
    logger.info("listening on http://%s:%d/mcp", endpoint.host, endpoint.listener.getsockname()[1])
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    async with sessions.run():
        await uvicorn.Server(config).serve([endpoint.listener])


def _with_health_route(app: ASGIApp) -> ASGIApp:
    """`/health` needs no token, and so says nothing but that this replica is serving."""

    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] == "/health":
            return await PlainTextResponse("ok")(scope, receive, send)
        return await app(scope, receive, send)

    return either


def _with_sessions(stateful: ASGIApp, stateless: ASGIApp) -> ASGIApp:
    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/mcp":
            return await stateless(scope, receive, send)
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        is_unknown = False

        async def send_if_known(message: Message) -> None:
            nonlocal is_unknown
            is_unknown = is_unknown or message.get("status") == 404
            if not is_unknown:
                await send(message)

        if MCP_SESSION_ID in request.headers or _offers_answers(body):
            await stateful(scope, _replaying(body, receive), send_if_known)
            if not is_unknown:
                return None
        return await stateless(scope, _replaying(body, receive), send)

    return RequestBodyLimitMiddleware(either, DEFAULT_MAX_REQUEST_BODY_SIZE)


def _offers_answers(body: bytes) -> bool:
    """Whether this is a handshake that declares elicitation or roots."""
    with suppress(ValueError, RecursionError):
        match json.loads(body) if b'"initialize"' in body else None:
            case {"method": "initialize", "params": {"capabilities": dict(declared)}}:
                return "elicitation" in declared or "roots" in declared
    return False


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _requiring(token: str, app: ASGIApp) -> ASGIApp:
    refusal = PlainTextResponse("A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(given.encode(), token.encode()):
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded
