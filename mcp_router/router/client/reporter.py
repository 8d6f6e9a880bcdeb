"""Saying what went wrong with a server, without its secrets."""

import logging
from collections.abc import Iterable
from typing import Any, TypeVar

from mcp import types
from pydantic import BaseModel

from mcp_router.common.json_values import with_each_text
from mcp_router.common.text import inert, shortened
from mcp_router.router.client.faults import Cause, Fault
from mcp_router.router.client.oauth import Login
from mcp_router.servers.secrets import masked, secrets_in
from mcp_router.servers.spec import ServerSpec

logger = logging.getLogger("mcp_router.router")

Part = TypeVar("Part", bound=BaseModel)

# These members hold protocol keywords or base64, which masking would corrupt.
_OPAQUE = {"type", "data", "blob", "mime_type", "audience", "theme", "result_type"}
_LAST_WORDS = " (it last wrote: "


def without_last_words(error: str) -> str:
    """Remove the server's own output, which `Reporter.with_last_words` added, from an error."""
    return error.partition(_LAST_WORDS)[0]


class Reporter:
    """Masks and logs one server's faults and output. Every message about a fault passes here."""

    def __init__(self, name: str, spec: ServerSpec, login: Login | None) -> None:
        self.last_words = ""
        """The last line that the server printed."""
        self._name, self._login = inert(name), login
        self._secrets = spec.secrets()
        self._from_helper: list[str] = []
        self._warned: set[str] = set()

    def learn_headers(self, values: Iterable[str]) -> None:
        """Mask the values that a headers helper has just printed, with and without "Bearer"."""
        whole = [value for value in values if value.strip()]
        self._from_helper = secrets_in(whole + [value.split()[-1] for value in whole], [])

    def masked(self, text: str) -> str:
        """The text with `***` for each secret."""
        tokens = self._login.secrets() if self._login else []
        return masked(text, tokens + self._from_helper + self._secrets)

    def masked_error(self, error: types.ErrorData) -> types.ErrorData:
        """The error with secrets masked. A URL elicitation keeps its data, for the user to open."""
        data = error.data
        if error.code != types.URL_ELICITATION_REQUIRED:
            data = with_each_text(self.masked, data)
        return types.ErrorData(code=error.code, message=self.masked(error.message), data=data)

    def masked_result(self, part: Part) -> Part:
        """A result, or a part of a result, with secrets masked in all but the `_OPAQUE` members."""
        changes = {}
        for name in part.model_fields_set - _OPAQUE:
            changes[name] = self._masked_member(getattr(part, name))
        return part.model_copy(update=changes)

    def explain(self, fault: Fault) -> str:
        """The fault as one short line."""
        words = str(fault)
        if fault.cause is Cause.HTTP_STATUS and fault.error:
            words += f": {shortened(self.masked(fault.error.message), 500)}"
        return self._line(words)

    def with_last_words(self, why: str) -> str:
        """Append the last line that the server printed, if any, to the reason for a failure."""
        return f"{why}{_LAST_WORDS}{self.last_words})" if self.last_words else why

    def log(self, line: str) -> None:
        """Log a line that the server printed."""
        if line := self._line(line):
            self.last_words = shortened(line, 200)
            logger.info("%s: %s", self._name, line)

    def warn(self, message: str) -> None:
        """Log a warning under the server's name."""
        logger.warning("%s: %s", self._name, self._line(message))

    def warn_once(self, message: str) -> None:
        """Log a warning only the first time, for a flaw that every listing would meet again."""
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)

    def _masked_member(self, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return self.masked_result(value)
        if isinstance(value, list):
            return list(map(self._masked_member, value))
        return with_each_text(self.masked, value)

    def _line(self, text: str) -> str:
        return inert(shortened(self.masked(text), 1_000))
