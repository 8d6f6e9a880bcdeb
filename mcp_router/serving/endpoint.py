"""An HTTP address to serve on, and the checks of each request's token, Host and Origin."""

import ipaddress
import re
import socket
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_router.common.errors import InputError, quoted

_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\]):)?(?P<port>[0-9]{1,5})", re.ASCII)
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True)
class Endpoint:
    """A listening socket, its host as the user wrote it, and its bearer token, if any."""

    listener: socket.socket
    host: str
    token: str = field(repr=False)

    @property
    def url(self) -> str:
        """The URL of the socket, with no path."""
        return f"http://{self.host}:{self.listener.getsockname()[1]}"

    async def serve(self, app: ASGIApp, health_path: str | None = None) -> None:
        """Serve the app until stopped, refusing the requests that fail the checks.

        `health_path` answers `ok` for a load balancer, whatever the app's state. That path skips
        the checks, so it must reveal nothing more.
        """

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                await app(scope, receive, send)
            elif scope["path"] == health_path:
                await PlainTextResponse("ok")(scope, receive, send)
            else:
                responder = self._refusal(Headers(scope=scope)) or app
                await responder(scope, receive, send)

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

    def _refusal(self, headers: Headers) -> Response | None:
        if self.token and not self._has_token(headers):
            return error_response(401, "A bearer token is needed.", {"WWW-Authenticate": "Bearer"})
        # A web page can reach loopback under a name of its own, by DNS rebinding. Behind a load
        # balancer we cannot know our name, and there the token keeps such a page out.
        if is_loopback(self.host) and not self._is_ours(headers.get("host", "")):
            return error_response(421, "The Host header names another host.")
        scheme, _, host = headers.get("origin", "").partition("://")
        if scheme and not (scheme == "http" and self._is_ours(host)):
            return error_response(403, "Requests from other sites are refused.")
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
    if not token and not is_loopback(host):
        raise InputError(f"{host} is not loopback, so it needs a bearer token: set {token_source}")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(found["port"])), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None
    # asyncio sets TCP_NODELAY only on sockets that it creates. Without it, each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Endpoint(listener, host, token)


def error_body(message: str) -> dict[str, Any]:
    """An error of our own, in the shape that Chat Completions clients show to their users."""
    return {"error": {"message": message, "type": "mcp_router_error", "param": None, "code": None}}


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """A JSON response with `error_body(message)` as its body."""
    return JSONResponse(error_body(message), status, headers)


def is_loopback(host: str) -> bool:
    """Whether a host is this machine, and can be reached from no other."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
