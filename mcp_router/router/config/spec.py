"""One server's entry, in any client's spelling."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from mcp_router.common.errors import InputError
from mcp_router.common.validation import Names, Written, parse
from mcp_router.router.config.variables import Variables

_SPELLINGS = {
    "transport": "type",
    "httpUrl": "url",  # Gemini CLI
    "includeTools": "enabled_tools",
    "excludeTools": "disabled_tools",
    "disabledTools": "disabled_tools",
    "http_headers": "headers",  # Codex
    "serverUrl": "url",
}
_SHORTEST_SECRET = 5  # masking "1" or "true" would garble a message and hide nothing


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


def _transport(value: Any) -> Any:
    value = value.get("type") if isinstance(value, Mapping) else value
    return re.sub("^streamable[-_]?", "", value.lower()) if isinstance(value, str) else value


_Text = Annotated[str, BeforeValidator(_as_text)]
_HeaderText = Annotated[_Text, AfterValidator(_header_text)]


class _Switch(Written):
    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)

    enabled: bool = True
    disabled: bool = False


class ServerSpec(Written):
    """How to reach one server. Clients add keys of their own, so unknown ones are ignored."""

    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)

    type: Annotated[Literal["stdio", "http", "sse"], BeforeValidator(_transport)]
    command: str = ""
    args: tuple[_Text, ...] = Field(default=(), repr=False)
    env: dict[str, _Text] = Field(default_factory=dict, repr=False)
    cwd: str | None = None
    url: str = Field(default="", repr=False)
    headers: dict[_HeaderText, _HeaderText] = Field(default_factory=dict, repr=False)
    enabled_tools: Names | None = None
    disabled_tools: Names = ()
    expanded: tuple[str, ...] = Field(default=(), repr=False)
    """The values that variables brought in."""

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if self.type == "stdio" and not self.command:
            raise ValueError("needs a command or a url")
        if self.type != "stdio" and not _is_web_address(self.url):
            raise ValueError("url: should start with http:// or https://, and name a host")
        return self

    def offers(self, tool: str) -> bool:
        is_enabled = self.enabled_tools is None or tool in self.enabled_tools
        return is_enabled and tool not in self.disabled_tools

    def secrets(self) -> list[str]:
        """Whatever must not be printed, longest first."""
        url = urlsplit(self.url)
        values = [*self.env.values(), *self.headers.values(), *self.expanded]
        values += [url.password or "", url.query, *(value for _, value in parse_qsl(url.query))]
        # A token is also echoed without its "Bearer", and a key file a line at a time.
        values += [value.split()[-1] for value in self.headers.values() if value]
        values += [line for value in values for line in value.splitlines()]
        long_enough = {value for value in values if len(value) >= _SHORTEST_SECRET}
        return sorted(long_enough, key=len, reverse=True)


def read_spec(entry: Any, folder: Path) -> ServerSpec | None:
    """The server that an entry describes, unless it is turned off."""
    switch = parse(_Switch, entry)
    if switch.disabled or not switch.enabled:
        return None
    fields = _in_one_spelling(entry)
    variables = Variables(folder)
    fields = variables.expand({key: fields.get(key) for key in ServerSpec.model_fields})
    if fields["type"] is None:
        url = str(fields["url"] or "").partition("?")[0].rstrip("/")
        is_local = fields["command"] or not url
        fields["type"] = "stdio" if is_local else "sse" if url.endswith("/sse") else "http"
    if isinstance(fields["cwd"], str):
        fields["cwd"] = str(folder / fields["cwd"])
    return parse(ServerSpec, fields | {"expanded": variables.used})


def _in_one_spelling(entry: Mapping[str, Any]) -> dict[str, Any]:
    fields = {_SPELLINGS.get(key, key): value for key, value in entry.items() if value is not None}
    if "httpUrl" in entry:
        fields.setdefault("type", "http")
    if isinstance(command := fields.get("command"), Mapping):  # Zed's older shape
        fields |= {**command, "command": command.get("path")}
    try:  # Codex names variables where the others expand them
        env = {name: f"${{{name}:-}}" for name in fields.get("env_vars", ())}
        headers = {key: f"${{{name}}}" for key, name in fields.get("env_http_headers", {}).items()}
        if token := fields.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{token}}}"
        for key, named in (("env", env), ("headers", headers)):
            fields[key] = {
                k: v for k, v in {**named, **fields.get(key, {})}.items() if v is not None
            }
    except (TypeError, AttributeError):
        raise InputError("env and headers should be objects of names and values") from None
    return fields
