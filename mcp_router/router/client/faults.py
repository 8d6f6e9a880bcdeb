"""Saying what went wrong with a server, without its secrets."""

import logging
from typing import Any

import httpx2
from mcp import MCPError, types
from pydantic import ValidationError

from mcp_router.common.json_values import with_each_text
from mcp_router.common.text import inert, shortened
from mcp_router.router.client.oauth import Login
from mcp_router.router.client.replies import MALFORMED
from mcp_router.router.client.web import HttpFault
from mcp_router.router.config.spec import ServerSpec

logger = logging.getLogger("mcp_router.router")


class Reporter:
    """All that we log or tell of one server's faults passes through here."""

    def __init__(self, name: str, spec: ServerSpec, login: Login | None) -> None:
        self.last_words = ""
        """The last line that the server printed."""
        self._name, self._spec, self._login = inert(name), spec, login
        self._warned: set[str] = set()

    def masked(self, text: str) -> str:
        """The text with `***` for each secret."""
        for token in self._login.secrets() if self._login else ():
            text = text.replace(token, "***")
        return self._spec.masked(text)

    def masked_value(self, value: Any) -> Any:
        """A JSON value with `***` for each secret."""
        return with_each_text(self.masked, value)

    def masked_error(self, error: types.ErrorData) -> types.ErrorData:
        """The error without secrets, but for a URL that the user has to open."""
        is_for_user = error.code == types.URL_ELICITATION_REQUIRED
        data = error.data if is_for_user else self.masked_value(error.data)
        return types.ErrorData(code=error.code, message=self.masked(error.message), data=data)

    def explain(self, error: BaseException) -> str:
        """The error as one short line."""
        if is_malformed(error):  # its message has cuts of the reply, which no mask would fit
            return MALFORMED
        words = str(error) or type(error).__name__
        if isinstance(error, HttpFault) and error.error:
            words += f": {shortened(self.masked(error.error.message), 500)}"
        return self._line(words)

    def with_last_words(self, why: str) -> str:
        """`why`, and the last thing that the server printed."""
        return f"{why} (it last wrote: {self.last_words})" if self.last_words else why

    def log(self, line: str) -> None:
        """Log a line that the server printed."""
        if line := self._line(line):
            self.last_words = shortened(line, 200)
            logger.info("%s: %s", self._name, line)

    def warn(self, message: str) -> None:
        """Log a warning under the server's name."""
        logger.warning("%s: %s", self._name, self._line(message))

    def warn_once(self, message: str) -> None:
        """Warn of something that each listing would meet again."""
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)

    def _line(self, text: str) -> str:
        return inert(shortened(self.masked(text), 1_000))


def cause_of(error: BaseException) -> BaseException:
    """The error itself, out of the groups that task groups have put it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx2.HTTPStatusError):  # its message has the URL
        return HttpFault(error.response.status_code)
    return error


def is_malformed(error: BaseException) -> bool:
    """Whether the server answered, with something that cannot be read."""
    is_unparsed = isinstance(error, MCPError) and error.code == types.PARSE_ERROR
    return is_unparsed or isinstance(error, ValidationError)


def shows_life(error: BaseException) -> bool:
    """Whether the error is a refusal from a session that still stands."""
    is_busy = isinstance(error, HttpFault) and error.status == 429
    return is_busy or type(error) is MCPError or is_malformed(error)
