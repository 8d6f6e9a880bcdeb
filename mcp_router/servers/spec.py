"""`ServerSpec`: a server's entry in one common form, whichever assistant's list it came from."""

import json
import re
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from mcp_router.common.names import matches, spellings, spellings_for
from mcp_router.common.validation import Names, Seconds, Written
from mcp_router.servers.secrets import is_plain_setting, is_secret_name, masked, secrets_in

_NEED_NO_RESTART = {
    "only_tools",
    "never_tools",
    "exclusions",
    "start_timeout",
    "call_timeout",
    "ignored",
}


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


def _header_text(text: str) -> str:
    if not re.fullmatch(r"[\t -~]*", text.strip()):
        raise ValueError("should be ASCII text on one line")
    return text.strip()


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:  # its message quotes the URL, which may hold a key
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)


_Text = Annotated[str, BeforeValidator(_as_text)]
_HeaderText = Annotated[_Text, AfterValidator(_header_text)]
_Scopes = Annotated[Names, BeforeValidator(lambda s: s.split() if isinstance(s, str) else s)]


class OAuth(Written):
    """What an entry says about logging in. Most servers need none of it."""

    model_config = ConfigDict(hide_input_in_errors=True)

    enabled: bool = True
    client_id: _Text = ""
    client_secret: _Text = Field(default="", repr=False)
    scopes: _Scopes = ()
    callback_port: int = Field(default=0, ge=0, le=65_535)
    """0 means any free port."""
    redirect_uri: str = ""
    issuer: str = ""
    """The authorization server to use, regardless of which one the MCP server names."""
    assume_pkce_support: bool = False
    skip_issuer_metadata_validation: bool = False


class ServerSpec(Written):
    """How to reach one server, and which of its tools may be used."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: str = ""
    problem: str = ""
    """Why the server must not be started, or an empty string. The text holds no secret."""
    ignored: tuple[str, ...] = ()
    """The entry's keys that we ignore, although the entry's assistant may act on them."""

    type: Literal["stdio", "http", "sse"] = "stdio"
    type_guessed: bool = False
    """The entry does not say that the server speaks Streamable HTTP, so it may speak SSE."""
    command: str = ""
    args: tuple[_Text, ...] = Field(default=(), repr=False)
    env: dict[str, _Text] = Field(default_factory=dict, repr=False)
    inherited: dict[str, str] = Field(default_factory=dict, repr=False)
    """The variables of our own environment that the server gets, besides `env`."""
    cwd: str | None = None
    url: str = Field(default="", repr=False)
    headers: dict[_HeaderText, _HeaderText] = Field(default_factory=dict, repr=False)
    headers_helper: str = Field(default="", repr=False)
    """A shell command that prints more headers, as a JSON object."""
    oauth: OAuth = Field(default_factory=OAuth)
    start_timeout: Seconds | None = None
    call_timeout: Seconds | None = None

    only_tools: tuple[tuple[str, ...], ...] = ()
    """Allow-lists of patterns. A tool must match every list."""
    never_tools: tuple[str, ...] = ()
    """The entry's deny-list of patterns."""
    exclusions: tuple[str, ...] = ()
    """The config's `exclude_tools` patterns, which may name a server as well as a tool."""

    variables: dict[str, str | None] = Field(default_factory=dict, repr=False)
    """What the entry read from our environment. None stands for a variable that is not set."""
    uses_project: bool = False
    """Whether the entry refers to the project's folder, as `${workspaceFolder}` does."""

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if self.type == "stdio" and not self.command and not self.problem:
            raise ValueError("needs a command or a url")
        if self.type != "stdio" and not _is_web_address(self.url):
            raise ValueError("url: should start with http:// or https://, and name a host")
        return self

    def starts_as(self, other: "ServerSpec") -> bool:
        """Whether the two specs differ only in fields that can change without a restart."""
        return self.model_dump(exclude=_NEED_NO_RESTART) == other.model_dump(
            exclude=_NEED_NO_RESTART
        )

    def offers(self, tool: str) -> bool:
        """Whether every restriction allows this tool.

        To err on the safe side, deny-lists ignore case and allow-lists do not.
        """
        if matches(spellings(self.name, tool), self.exclusions):
            return False
        if self._matches_any(self.never_tools, tool):
            return False
        return all(
            self._matches_any(patterns, tool, exact_case=True) for patterns in self.only_tools
        )

    def unmatched(self, tools: Collection[str]) -> list[str]:
        """The patterns in the entry's own lists that fit none of `tools`."""
        unmatched = []
        for patterns, exact_case in ((chain(*self.only_tools), True), (self.never_tools, False)):
            for pattern in patterns:
                if not any(
                    self._matches_any([pattern], tool, exact_case=exact_case) for tool in tools
                ):
                    unmatched.append(pattern)
        return unmatched

    def secrets(self, *, settings_too: bool = False) -> list[str]:
        """The texts that must not be printed, longest first.

        With `settings_too`, the values of plain settings such as `LOG_LEVEL` count as well.
        """
        values = [self.oauth.client_secret]  # secret as a whole
        others = []  # searched for secret parts
        for name, value in chain(self.env.items(), self.variables.items(), self.headers.items()):
            if value and is_plain_setting(name, value) and not settings_too:
                others.append(value)
            elif value:
                values.append(value)
        for value in self.headers.values():
            if value in values and value.split():
                values.append(value.split()[-1])  # the token without "Bearer"
        for name, value in self.inherited.items():
            # PWD and SSH_AUTH_SOCK have names like secrets, but hold paths.
            if is_secret_name(name) and not value.startswith("/"):
                values.append(value)
            elif name.lower().endswith("_proxy"):  # a proxy's URL may hold a password
                others.append(value if "://" in value else f"http://{value}")
        return secrets_in(values, [*self.args, self.url, *others])

    def masked(self, text: str) -> str:
        """The text with `***` for each secret."""
        return masked(text, self.secrets())

    def _matches_any(self, patterns: Iterable[str], tool: str, *, exact_case: bool = False) -> bool:
        return any(
            matches(spellings_for(pattern, self.name, tool), [pattern], exact_case=exact_case)
            for pattern in patterns
        )
