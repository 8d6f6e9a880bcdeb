"""Sending requests to the API behind the proxy: mapping their paths, and filtering headers."""

from collections.abc import Iterable

import httpx2
from starlette.requests import Request

from mcp_router.common.errors import InputError
from mcp_router.serving.endpoint import is_loopback

BASE_PATH = "/v1"
CHAT_PATH = "/chat/completions"

# A local model may think for minutes, and the client has a timeout of its own.
_TIMEOUT = httpx2.Timeout(None, connect=30)
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
# These describe one connection, and are written anew for the next.
_HOP_BY_HOP = frozenset(
    {
        *(b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection"),
        *(b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
    }
)

Header = tuple[bytes, bytes]


class Upstream:
    """The API that the proxy forwards to.

    Args:
        url: Its base URL, such as `http://127.0.0.1:11434/v1`.
        key: If given, it is sent in place of the client's own key.
        token: What clients give the proxy as their key, if anything. It is never sent on.

    Raises:
        InputError: The URL or the key cannot be used.
    """

    def __init__(self, url: str, key: str = "", token: str = "") -> None:
        self._base = _base_url(url)
        if not (key.isascii() and key.isprintable()):
            raise InputError("the upstream's key should be ASCII text on one line")
        self._key = key
        self._token = token
        self.name = str(self._base.copy_with(query=None)).rstrip("/")
        """The URL as it may be printed, without a query that could hold a key."""
        # An HTTP proxy from the environment could not reach a loopback address.
        trust_env = not is_loopback(self._base.host)
        self.client = httpx2.AsyncClient(timeout=_TIMEOUT, limits=_LIMITS, trust_env=trust_env)

    async def send(self, request: Request, body: bytes, *, is_read: bool) -> httpx2.Response:
        """Send a client's request on with this body, and return once the headers have come.

        `is_read` says that the proxy will read the reply, which must then not be compressed.
        """
        dropped = {b"content-length"}
        if self._key or self._token:
            dropped.add(b"authorization")
        headers = end_to_end(request.headers.raw, *dropped)
        if self._token:
            headers = [header for header in headers if header[1] != self._token.encode()]
        onward = httpx2.Request(
            request.method, self._url_of(request), headers=headers, content=body
        )
        if self._key:
            onward.headers["Authorization"] = f"Bearer {self._key}"
        if is_read:
            onward.headers["Accept-Encoding"] = "identity"
        return await self.client.send(onward, stream=True)

    def _url_of(self, request: Request) -> httpx2.URL:
        """Map our `/v1` to the base URL. Other paths, such as `/api/tags`, go to its host."""
        path: bytes = request.scope["raw_path"]
        if path.startswith(f"{BASE_PATH}/".encode()) or path == CHAT_PATH.encode():
            base = self._base.raw_path.partition(b"?")[0].rstrip(b"/")
            path = base + path.removeprefix(BASE_PATH.encode())
        query = b"&".join(filter(None, [self._base.query, request.scope["query_string"]]))
        return self._base.copy_with(raw_path=path + b"?" + query if query else path)


def end_to_end(headers: Iterable[Header], *dropped: bytes) -> list[Header]:
    """The headers that a proxy passes on, less those `dropped`."""
    passed = [(name.lower(), value) for name, value in headers]
    return [header for header in passed if header[0] not in _HOP_BY_HOP.union(dropped)]


def _base_url(written: str) -> httpx2.URL:
    try:
        url = httpx2.URL(written.strip())
    except httpx2.InvalidURL:  # its message quotes the URL, which may hold a key
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("should start with http:// or https://, and name a host")
    if url.userinfo:
        raise InputError("should hold no user or password. Give the key to the client")
    return url.copy_with(path=url.path.rstrip("/").removesuffix(CHAT_PATH))
