"""Logging in to a server with OAuth, and using that login.

The SDK implements the protocol: discovery, registration, PKCE, the loopback redirect, and a token
refresh that is safe across processes. Only `mcp-router login` interacts with the user. A gateway
uses the stored login, or says which command to run, so its timeouts cannot cut a login short.

Each entry's login is in `logins/URL-NAME` under the config folder, where URL and NAME are the first
32 and 8 hex digits of their SHA-256 digests. So a token never follows a name to another address,
and two accounts on one server stay apart. Version 0.1 kept one folder, `logins/URL`, for all
entries with a URL. An entry uses that shared folder until it has its own login. A folder holds:

- `oauth.sqlite3`, the SDK's store. The tokens are not encrypted, and only file permissions protect
  them. On Windows, those are the permissions of `%APPDATA%`.
- `logged-in`, an empty marker that each login rewrites. One `stat` of the marker tells a gateway
  whether to open the store at all, and when to retry a server that needs a login.
- `scopes`, if the server has asked for more scopes. The next login requests them too.

An entry may name a pre-registered client. The first authorization server used with that client is
recorded in `issuers/`, under a digest of the URL and the client's id. The record outlasts a logout
and a renamed entry, so that the server cannot redirect the client's secret to another issuer.
"""

import shlex
import shutil
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from mcp_router.common.errors import InputError
from mcp_router.common.text import digest
from mcp_router.files.migration import shared_login_folder
from mcp_router.files.storage import PRIVATE, config_folder, stamp_of, write_whole
from mcp_router.servers.spec import ServerSpec

_LOGIN_SECONDS = 30 * 60  # as long as the SDK lets an authorization stay open
_TOKENS_REMEMBERED = 8
_MARKER = "logged-in"
# Our messages for these errors. The SDK's messages name settings that a server list does not have.
_CAUSES = {
    "insecure_server_url": "OAuth needs an https:// address, or one on this machine",
    "invalid_settings": "its redirect URI should be http://localhost:PORT/PATH",
    "pkce_not_advertised": (
        "its authorization server does not advertise PKCE. If it supports that, as Entra does, "
        'add "oauth": {"assumePkceSupport": true} to the entry'
    ),
    "resource_mismatch": "the server's OAuth metadata describes another address than its url",
}


class LoginNeededError(oauth.OAuthError):
    """A server wants a login that only the user can give. The message says what to run."""


class Login(httpx2.Auth):
    """The user's login to one HTTP server. The constructor reads no files.

    Args:
        name: The server's name, for messages.
        spec: The server's entry. The login belongs to the name and the entry's URL together.
    """

    def __init__(self, name: str, spec: ServerSpec) -> None:
        self._name = name
        self._spec = spec
        self._shared = shared_login_folder(spec.url)
        self._own = self._shared.with_name(f"{self._shared.name}-{digest(name)[:8]}")
        self._sent: deque[str] = deque(maxlen=_TOKENS_REMEMBERED)

    def auth(self) -> httpx2.Auth | None:
        """The `httpx2.Auth` for this server's requests, or None if the entry rules OAuth out.

        A request raises `LoginNeededError` when the server wants a login, and the SDK's
        `OAuthError` when a token cannot be refreshed at the moment.
        """
        return None if self._why_no_oauth() else self

    def stamp(self) -> object:
        """A value that changes with each login and logout, and is None without a login."""
        return stamp_of(self._folder / _MARKER)

    async def is_missing(self) -> bool:
        """Whether the server publishes a way to log in, and the user has no login to it."""
        if self._why_no_oauth() or self.stamp():
            return False
        with suppress(oauth.OAuthError):
            return bool(await self._user(self._own).discover())
        return False

    def secrets(self) -> list[str]:
        """The latest tokens sent, which a server might echo."""
        return list(self._sent)

    async def log_in(self, show: Callable[[str], object]) -> None:
        """Get tokens with the user's consent, and store them in place of any earlier ones.

        Args:
            show: Called with the URL that the user must open. It must not block.

        Raises:
            InputError: The entry rules OAuth out, or the login failed. Any earlier login is kept.
        """
        if obstacle := self._why_no_oauth():
            raise InputError(obstacle)
        steps = _Steps()

        # The SDK passes a local URL that redirects to the authorization URL. Show the real one.
        async def show_url(_: str) -> None:
            show(steps.url)

        try:
            found = await self._user(self._own).discover()
            issuer = await self._checked_issuer(found.authorization_server.issuer)
            user = self._user(self._own, issuer, steps)
            await oauth.authorize_in_browser(
                user, await self._step_up(), open_url=show_url, timeout=_LOGIN_SECONDS
            )
        except oauth.PreRegistrationRequiredError as error:
            raise InputError(
                f"{error.issuer} does not register clients by itself. Register one there, and "
                'add "oauth": {"clientId": "...", "callbackPort": ...} to the server\'s entry'
            ) from None
        except oauth.OAuthError as error:
            raise InputError(f"the login failed: {self._cause(error)}") from None
        write_whole(self._own / _MARKER, b"", PRIVATE)

    async def log_out(self, *, every_entry: bool = False) -> bool:
        """Forget the login, and ask the authorization server to revoke it.

        Args:
            every_entry: Forget the logins of all entries that have this URL.

        Returns:
            Whether the tokens were revoked too. Deleting the folder alone revokes nothing.

        Raises:
            InputError: The stored login cannot be deleted.
        """
        revoked = False
        for folder in self.folders(every_entry=every_entry):
            if stamp_of(folder / _MARKER):
                with suppress(oauth.OAuthError):  # a damaged store must not prevent its removal
                    revoked = await (await self._stored_user(folder)).delete_tokens()
            try:
                shutil.rmtree(folder)
            except OSError as error:
                raise InputError(f"{folder}: cannot be deleted: {error.strerror}") from None
        return revoked

    def folders(self, *, every_entry: bool = False) -> list[Path]:
        """The existing login folders of this entry, or of every entry with the same URL."""
        if every_entry:
            return sorted(self._shared.parent.glob(f"{self._shared.name}*"))
        return [folder for folder in (self._shared, self._own) if folder.exists()]

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        """Sign one request. httpx2 calls this."""
        if not self.stamp():
            response = yield request
            if response.status_code == httpx2.codes.UNAUTHORIZED:
                raise self._login_needed()
            return
        try:
            user = await self._stored_user(self._folder)
            async with aclosing(user.async_auth_flow(request)) as flow:
                signed = await anext(flow)
                while True:
                    self._remember(signed)
                    signed = await flow.asend((yield signed))
        except StopAsyncIteration:
            return
        except oauth.AuthorizationRequiredError as error:
            raise self._login_needed(error.challenge) from None
        except oauth.OAuthError as error:
            error.args = (f"its login cannot be used: {self._cause(error)}",)
            raise

    @property
    def _folder(self) -> Path:
        is_shared = stamp_of(self._shared / _MARKER) and not stamp_of(self._own / _MARKER)
        return self._shared if is_shared else self._own

    async def _checked_issuer(self, issuer: str) -> str:
        """Record and return the issuer. Raises `InputError` if the entry's client has another."""
        given = self._spec.oauth
        if not given.client_id or given.issuer:
            return issuer
        file = config_folder() / "issuers" / digest(self._spec.url + given.client_id)[:32]
        first = _read_or_empty(file)
        if not first and (tokens := await self._tokens()):
            first = tokens.authorization_server.issuer
        if first and first != issuer:
            raise InputError(
                f"its client belongs to {first}, but the server now names {issuer}. If that is "
                'right, add "oauth": {"issuer": "..."} to the entry'
            )
        write_whole(file, issuer.encode(), PRIVATE)
        return issuer

    async def _step_up(self) -> oauth.Challenge | None:
        """If the server has asked for more scopes, a challenge for the new and the old scopes."""
        scopes = _read_or_empty(self._own / "scopes").split()
        if not scopes:
            return None
        if tokens := await self._tokens():
            scopes += [*tokens.requested_scopes, *(tokens.scopes or ())]
        params = {"error": "insufficient_scope", "scope": " ".join(sorted(set(scopes)))}
        return oauth.Challenge(server_url=self._spec.url, params=params)

    async def _tokens(self) -> oauth.Tokens | None:
        return await self._user(self._folder).get_tokens() if self.stamp() else None

    def _why_no_oauth(self) -> str:
        spec = self._spec
        if spec.type == "stdio":
            return "it is a local command, and only a server with a url has a login"
        if not spec.oauth.enabled:
            return "its entry turns OAuth off"
        if urlsplit(spec.url).username or "authorization" in map(str.lower, spec.headers):
            return "its entry has credentials of its own, which are used in place of a login"
        return ""

    def _user(
        self, folder: Path, issuer: str = "", steps: oauth.OAuthSteps | None = None
    ) -> oauth.UserAuth:
        app = oauth.OAuthApp(
            "MCP Router",
            store=oauth.FileOAuthStore(folder, encryption_key=None),
            server_settings={self._spec.url: self._settings(issuer)},
            steps=steps,
        )
        return app.auth(self._spec.url, user_id="local")

    async def _stored_user(self, folder: Path) -> oauth.UserAuth:
        # The SDK needs an issuer for a pre-registered client. Use the issuer of the stored login.
        user = self._user(folder)
        if self._spec.oauth.client_id and (tokens := await user.get_tokens()):
            return self._user(folder, tokens.authorization_server.issuer)
        return user

    def _settings(self, issuer: str) -> oauth.ServerSettings:
        given = self._spec.oauth
        redirect_uri = given.redirect_uri
        if not redirect_uri and (given.callback_port or given.client_id):
            redirect_uri = f"http://localhost:{given.callback_port or 0}/callback"
        try:
            _ = urlsplit(redirect_uri).port  # a bad port must fail here, and not inside the SDK
            settings = oauth.ServerSettings(
                scopes=given.scopes or None,
                redirect_uri=redirect_uri or None,
                allow_fixed_redirect_uri=bool(redirect_uri),
                issuer=given.issuer or None,
                assume_pkce_support=given.assume_pkce_support,
                skip_issuer_metadata_validation=given.skip_issuer_metadata_validation,
            )
        except ValueError:
            raise oauth.OAuthError("its oauth scopes or redirect URI are not valid") from None
        if not (given.client_id and issuer):
            return settings
        client = oauth.RegisteredClient(
            issuer=issuer, client_id=given.client_id, client_secret=given.client_secret or None
        )
        return replace(settings, client=client)

    def _remember(self, request: httpx2.Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in self._sent:
            self._sent.append(token)

    def _login_needed(self, challenge: oauth.Challenge | None = None) -> LoginNeededError:
        command = f"run `mcp-router login {shlex.quote(self._name)}`"
        if challenge and challenge.insufficient_scope:
            wanted = sorted({*challenge.scopes, *_read_or_empty(self._own / "scopes").split()})
            # If the scopes cannot be saved, the next login lacks them and the server asks again.
            with suppress(InputError, OSError):
                self._own.mkdir(mode=0o700, exist_ok=True)  # the folder will hold the tokens
                write_whole(self._own / "scopes", " ".join(wanted).encode(), PRIVATE)
            scopes = " ".join(challenge.scopes)[:200] or "unnamed"
            return LoginNeededError(f"needs more scopes ({scopes}): {command}")
        otherwise = ", or check its headers" if self._spec.headers else ""
        return LoginNeededError(f"needs a login (HTTP 401): {command}{otherwise}")

    def _cause(self, error: oauth.OAuthError) -> str:
        if error.reason == "store_failed":
            return f"{self._folder} is damaged or cannot be written; `mcp-router logout` deletes it"
        cause = _CAUSES.get(error.reason) or str(error)
        if error.reason == "issuer_mismatch":
            cause += '. If you trust it, add "oauth": {"skipIssuerMetadataValidation": true}'
        return self._spec.masked(cause)


def _read_or_empty(file: Path) -> str:
    with suppress(OSError, ValueError):
        return file.read_text(encoding="utf-8")
    return ""


class _Steps(oauth.OAuthSteps):
    """The SDK's steps, which also keep the authorization URL for us to show."""

    url = ""

    async def start_authorization(
        self,
        ctx: oauth.StepContext,
        found: oauth.Discovery,
        client: oauth.RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(ctx, found, client, scopes, **params)
        self.url = pending.url
        return pending
