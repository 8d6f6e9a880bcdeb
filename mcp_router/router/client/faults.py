"""What can go wrong with a server. The errors of the SDK and of HTTP become a `Fault` here."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

import anyio
import httpx2
from mcp import MCPError, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from mcp_router.router.client.oauth import LoginNeededError
from mcp_router.router.client.replies import MALFORMED, TOO_LARGE
from mcp_router.router.client.web import HttpFault


class Cause(Enum):
    """The kinds of fault that are told apart."""

    SERVER_ERROR = auto()
    """The server answered, with a JSON-RPC error."""
    MALFORMED = auto()
    """The server answered, but the reply cannot be read."""
    TIMEOUT = auto()
    CLOSED = auto()
    """The connection was lost, perhaps after the request had gone."""
    HTTP_STATUS = auto()
    LOGIN_NEEDED = auto()
    LOGIN_FAILED = auto()
    OTHER = auto()


class Fault(Exception):
    """One failure of a server. The message may hold secrets: show it through `Reporter.explain`."""

    def __init__(self, cause: Cause, words: str, error: types.ErrorData | None = None) -> None:
        super().__init__(words)
        self.cause = cause
        self.error = error
        """The server's JSON-RPC error, if it sent one."""
        self.status: int | None = None
        self.may_need_new_session = False
        """The request did not run, perhaps because the server has restarted."""

    @property
    def shows_life(self) -> bool:
        """Whether the server did respond, which shows that the session is still alive."""
        is_busy = self.status == httpx2.codes.TOO_MANY_REQUESTS
        return is_busy or self.cause in (Cause.SERVER_ERROR, Cause.MALFORMED)


class Unanswered(MCPError):
    """A request got no answer from its server. The message is ours, and says why."""

    def __init__(self, message: str) -> None:
        super().__init__(types.INTERNAL_ERROR, message)


def as_fault(error: BaseException) -> Fault:
    """Convert any error to a `Fault`. Of an exception group, the first error counts."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx2.HTTPStatusError):  # its message has the URL, which may hold a key
        error = HttpFault(error.response.status_code)
    words = str(error) or type(error).__name__
    match error:
        case Fault():
            return error
        case HttpFault():
            fault = Fault(Cause.HTTP_STATUS if error.status else Cause.CLOSED, words, error.error)
            fault.status, fault.may_need_new_session = error.status, error.may_need_new_session
            return fault
        case MCPError(code=types.PARSE_ERROR) if error.message == TOO_LARGE:
            return Fault(Cause.MALFORMED, TOO_LARGE)
        case ValidationError() | MCPError(code=types.PARSE_ERROR):
            # The error's message quotes fragments of the reply, and half a secret cannot be masked.
            return Fault(Cause.MALFORMED, MALFORMED)
        case MCPError() if type(error) is MCPError:  # the SDK itself raises the subclasses
            return Fault(Cause.SERVER_ERROR, words, error.error)
        case TimeoutError():
            return Fault(Cause.TIMEOUT, words)
        case ConnectionClosedError():
            return Fault(Cause.CLOSED, words)
        case LoginNeededError():
            return Fault(Cause.LOGIN_NEEDED, words)
        case OAuthError():
            return Fault(Cause.LOGIN_FAILED, words)
    return Fault(Cause.OTHER, words)


@contextmanager
def within(seconds: float) -> Iterator[anyio.CancelScope]:
    """Cancel a block that takes longer than this, and raise a `TimeoutError` that says so."""
    with anyio.move_on_after(seconds) as scope:
        yield scope
    if scope.cancelled_caught:
        raise TimeoutError(f"no answer within {seconds:g} s")
