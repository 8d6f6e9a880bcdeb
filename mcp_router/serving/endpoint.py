"""An HTTP address to serve on, and the checks that keep strangers away from it."""

import ipaddress
import re
import socket
from dataclasses import dataclass, field
from hmac import compare_digest

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_router.common.errors import InputError, quoted

_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\]):)?(?P<port>[0-9]{1,5})", re.ASCII)
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True)
class Endpoint:
    """A listening socket, the host that it was asked for under, and the token that guards it."""

    listener: socket.socket
    host: str
    token: str = field(repr=False)

    @property
    def url(self) -> str:
        """Where it listens, with no path."""
        return f"http://{self.host}:{self.listener.getsockname()[1]}"

    async def serve(self, app: ASGIApp) -> None:
        """Serve the app until stopped, to those requests that pass the checks."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            own_answer = None if scope["type"] == "lifespan" else self._own_answer(scope)
            await (own_answer or app)(scope, receive, send)

        config = uvicorn.Config(
            guarded,
            interface="asgi3",
            log_config=None,
            access_log=False,
            server_header=False,
            date_header=False,
            timeout_graceful_shutdown=1,
        )
        await uvicorn.Server(config).serve([self.listener])

    def _own_answer(self, scope: Scope) -> Response | None:
        """A refusal, or the answer to a health check. None lets the request through."""
        if scope["path"] == "/health":  # it needs no token, so it says nothing else
            return PlainTextResponse("ok")
        headers = Headers(scope=scope)
        if self.token and not self._has_token(headers):
            return PlainTextResponse(
                "A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"}
            )
        # A web page can reach loopback under a name of its own, by DNS rebinding. Behind a load
        # balancer we cannot know our name, and there the token keeps such a page out.
        if _is_loopback(self.host) and not self._is_ours(headers.get("host", "")):
            return PlainTextResponse("The Host header names another host.", 421)
        scheme, _, host = headers.get("origin", "").partition("://")
        if scheme and not (scheme == "http" and self._is_ours(host)):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and compare_digest(given.encode(), self.token.encode())

    def _is_ours(self, host_and_port: str) -> bool:
        host = re.sub(r":[0-9]+$", "", host_and_port).lower()
        return host in (*_LOOPBACK_NAMES, self.host.lower())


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


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
