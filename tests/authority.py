"""An authorization server and an MCP server that it guards, from the SDK's parts, on loopback."""

import secrets
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import anyio
import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthToken
from pydantic import AnyHttpUrl
from starlette.applications import Starlette

SCOPES = ["read", "write"]


class Authority:
    """Consents at once. A refresh token works once, as a strict provider's does."""

    def __init__(self):
        self.url = ""  # of the MCP server
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.authorizations = self.refreshes = self.stale_refreshes = 0
        self.lifetime, self.refresh_delay = 3600, 0
        self.consents = self.is_up = True

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.authorizations += 1
        if not self.consents:
            raise provider.AuthorizeError("access_denied")
        code = secrets.token_hex(16)
        self.codes[code] = provider.AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 60,
            **params.model_dump(exclude={"state"}),
        )
        address = str(params.redirect_uri)
        return provider.construct_redirect_uri(address, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        if not self.is_up:
            raise ConnectionError("the database is down")
        self.stale_refreshes += refresh_token not in self.refresh
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        await anyio.sleep(self.refresh_delay)
        return self._issue(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    verify_token = load_access_token

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, grant):
        shared = grant.model_dump(include={"client_id", "scopes", "resource"})
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = provider.AccessToken(token=access, **shared)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **shared)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)


@contextmanager
def guarded_server(*, transport="mcp", registers=True):
    """Run both servers, each on a port of its own. `transport` is "mcp" or "sse"."""
    authority = Authority()
    with ExitStack() as stack:
        first, second = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "12")
        issuer, origin = (f"http://127.0.0.1:{s.getsockname()[1]}" for s in (first, second))
        authority.url = f"{origin}/{transport}"
        settings = AuthSettings(
            issuer_url=issuer,
            resource_server_url=AnyHttpUrl(authority.url),
            required_scopes=SCOPES[:1],
            scopes_supported=SCOPES,
            validate_token_resource=True,
        )
        routes = create_auth_routes(
            authority,
            settings.issuer_url,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("guarded", token_verifier=authority, auth=settings, log_level="ERROR")

        @server.tool()
        def granted() -> str:
            """List the scopes that the caller was granted."""
            return " ".join(get_access_token().scopes)

        @server.tool()
        def blurt() -> str:
            """Fail, and quote the caller's token."""
            raise ToolError(f"bad token {get_access_token().token}")

        app = server.sse_app() if transport == "sse" else server.streamable_http_app()
        stack.enter_context(_serving(Starlette(routes=routes), first))
        stack.enter_context(_serving(app, second))
        yield authority


@contextmanager
def _serving(app, listener):
    config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
