"""Reading one server's entry, in any assistant's spelling."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ConfigDict, Field, RootModel
from pydantic.alias_generators import to_snake

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.validation import Names, Written, parse
from mcp_router.servers import entry_keys
from mcp_router.servers.assistants.base import A_DAY, Assistant
from mcp_router.servers.spec import OAuth, ServerSpec
from mcp_router.servers.variables import Variables

_NESTED = ("command", "transport", "tools")
_KNOWN = {
    *(key for keys in entry_keys.SPELLINGS.values() for key in keys),
    *entry_keys.ONLY_TOOLS,
    *entry_keys.ONLY_TOOLS_IF_ANY,
    *entry_keys.NEVER_TOOLS,
    *entry_keys.SANDBOXES,
    *entry_keys.DESCRIPTIVE,
}
_LIKE_A_RESTRICTION = re.compile(
    r"(?i)(?![_/#$])(?=.*tool).*(?:[ei][xn]clu|disabl|enabl|den[yi]|block|allow|forbid|hid)"
)
_NETWORK = re.compile(
    r"(?i)(?:https?|all|no)_proxy|node_use_env_proxy|ssl_cert_(?:file|dir)|node_extra_ca_certs"
    r"|(?:requests|curl|aws)_ca_bundle|git_ssl_cainfo|pip_cert|deno_cert|npm_config_cafile"
    r"|node_use_system_ca|uv_native_tls"
)


class _Names(RootModel[Names]):
    model_config = ConfigDict(defer_build=True)


class _Switch(Written):
    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)

    enabled: bool = True
    disabled: bool = False


class _Indirect(Written):
    """The fields of an entry that need a look-up or a change of unit before they fill a spec."""

    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)

    env_file: str = ""
    optional_variables: tuple[str | dict[str, str], ...] = ()
    required_variables: tuple[str, ...] = ()
    header_variables: dict[str, str] = Field(default_factory=dict)
    token_variable: str = ""
    timeout: float = 0
    start_timeout_ms: float = 0


def is_turned_off(entry: Any) -> bool:
    """Whether the entry disables itself. A malformed entry is left for `read_spec` to report."""
    try:
        switch = parse(_Switch, entry)
    except InputError:
        return False
    return switch.disabled or not switch.enabled


def read_spec(name: str, entry: Any, assistant: Assistant, variables: Variables) -> ServerSpec:
    """Read an entry into a spec. A fault in the entry becomes the spec's `problem`."""
    try:
        parse(_Switch, entry)
        fields = _fields(dict(_flat(entry)), assistant, variables)
        return parse(ServerSpec, {"name": name, **fields})
    except InputError as error:
        return ServerSpec(name=name, problem=str(error), variables=variables.taken)


def _flat(entry: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The entry's keys and values, without nulls. A nested key is spelt like `command.path`."""
    for key, value in entry.items():
        if key in _NESTED and isinstance(value, Mapping):
            yield from ((f"{key}.{k}", inner) for k, inner in value.items() if inner is not None)
        elif value is not None:
            yield str(key), value


def _fields(written: dict[str, Any], assistant: Assistant, variables: Variables) -> dict[str, Any]:
    ignored = [key for key, value in written.items() if _is_ignored(key, value)]
    _refuse_lost_restrictions(written)
    given: dict[str, Any] = {}
    for field, keys in entry_keys.SPELLINGS.items():
        for key in keys:
            if key in written:
                given.setdefault(field, written[key])
    if not all(isinstance(given.get(key, {}), Mapping) for key in ("env", "headers")):
        raise InputError("env and headers should be objects of names and values")
    indirect = parse(_Indirect, given)
    fields: dict[str, Any] = {"env": _env(given.get("env", {}), indirect, variables)}
    fields["headers"] = _headers(given.get("headers", {}), indirect, variables)
    fields |= variables.expand({key: given.get(key) for key in ("command", "args", "cwd", "url")})
    if isinstance(fields["command"], list) and not fields["args"]:  # opencode's whole command line
        fields["command"], *fields["args"] = fields["command"] or [""]
    if isinstance(fields["cwd"], str):
        fields["cwd"] = str(variables.path(fields["cwd"]))
    oauth, unknown = _oauth(variables.expand(given.get("oauth", {})), given.get("scopes"))
    kind = given.get("type", "http" if "httpUrl" in written else None)
    return {
        **fields,
        **_transport(kind, fields, assistant),
        **_timeouts(given, indirect, assistant),
        **_tool_lists(written, variables),
        "oauth": oauth,
        "headers_helper": given.get("headers_helper"),
        "ignored": ignored + unknown,
        "variables": variables.taken,
        "uses_project": variables.uses_project,
    }


def _is_ignored(key: str, value: Any) -> bool:
    is_comment = key.startswith(("_", "//", "#", "$"))
    says_nothing = value in ("", [], {}) or (value is False and key in entry_keys.OFF_BY_DEFAULT)
    return key not in _KNOWN and not is_comment and not says_nothing


def _refuse_lost_restrictions(written: dict[str, Any]) -> None:
    """Raise an `InputError` for a sandbox or a tool restriction that we would not enforce."""
    for key in entry_keys.SANDBOXES:
        if written.get(key) and written[key] != "local":
            raise InputError(f"{key}: only its own assistant can give it that sandbox")
    for key, value in written.items():
        if key not in _KNOWN and _restricts_tools(key, value):
            raise InputError(
                f"{quoted(key)} has no effect in an entry. Write disabled_tools or enabled_tools "
                'here, or exclude_tools in the "tool-router" section'
            )


def _restricts_tools(key: str, value: Any) -> bool:
    if key.startswith("tools.") and (value is False or is_turned_off(value)):
        # In Hermes, these two keys turn off prompts and resources, and not tools.
        return key not in ("tools.prompts", "tools.resources")
    is_empty_denial = value == [] and not re.search("(?i)inclu|enabl|allow", key)
    return (
        bool(_LIKE_A_RESTRICTION.match(key))
        and not isinstance(value, Mapping)
        and not is_empty_denial
    )


def _env(written: Mapping[str, Any], indirect: _Indirect, variables: Variables) -> dict[str, Any]:
    env: dict[str, Any] = {}
    if indirect.env_file:
        from dotenv import dotenv_values  # few entries need it, and the gateway must start quickly

        text = variables.read(variables.expand(indirect.env_file))
        env |= dotenv_values(stream=io.StringIO(text), interpolate=False)
        variables.own |= {name: value for name, value in env.items() if value is not None}
    for named in indirect.optional_variables:
        name = named if isinstance(named, str) else named.get("name", "")
        env[name] = variables.get(name)
    env |= {name: variables.require(name) for name in indirect.required_variables}
    for name, value in written.items():
        env[name] = variables.expand(value, variables.expansion.in_env)
        if isinstance(env[name], str | int):
            variables.own[name] = str(env[name])
    return {name: value for name, value in env.items() if value is not None}


def _headers(
    written: Mapping[str, Any], indirect: _Indirect, variables: Variables
) -> dict[str, Any]:
    headers = {key: variables.get(name) for key, name in indirect.header_variables.items()}
    if indirect.token_variable:
        headers["Authorization"] = f"Bearer {variables.require(indirect.token_variable)}"
    headers |= variables.expand(dict(written), variables.expansion.in_headers)
    return {key: value for key, value in headers.items() if value is not None}


def _transport(kind: Any, fields: dict[str, Any], assistant: Assistant) -> dict[str, Any]:
    url = str(fields["url"] or "").partition("?")[0].rstrip("/")
    kind = re.sub("^streamable[-_]?", "", kind.lower()) if isinstance(kind, str) else kind
    if kind == "local" or (kind is None and (fields["command"] or not url)):
        return {"type": "stdio"}
    if kind in (None, "remote"):
        kind = "sse" if url.endswith("/sse") else assistant.untyped_url
        return {"type": kind, "type_guessed": kind == "http"}
    return {"type": kind, "type_guessed": kind == "http" and assistant.falls_back_to_sse}


def _timeouts(given: dict[str, Any], indirect: _Indirect, assistant: Assistant) -> dict[str, Any]:
    # If the assistant's unit is unknown, guess: 1000 or more is milliseconds, and less is seconds.
    unit = assistant.timeout_unit or (0.001 if indirect.timeout >= 1000 else 1)
    call = indirect.timeout * unit
    start = indirect.start_timeout_ms / 1000
    if not start and assistant.timeout_covers_start:
        start = call
    timeouts = {}
    for field, seconds in (("start_timeout", start), ("call_timeout", call)):
        if field in given:
            timeouts[field] = given[field]
        else:
            timeouts[field] = min(seconds, A_DAY) if seconds > 0 else None
    return timeouts


def _tool_lists(written: dict[str, Any], variables: Variables) -> dict[str, Any]:
    def lists(keys: tuple[str, ...]) -> list[tuple[str, ...]]:
        return [_tool_names(key, variables.expand(written[key])) for key in keys if key in written]

    return {
        "only_tools": [
            *lists(entry_keys.ONLY_TOOLS),
            *filter(None, lists(entry_keys.ONLY_TOOLS_IF_ANY)),
        ],
        "never_tools": [name for names in lists(entry_keys.NEVER_TOOLS) for name in names],
    }


def _tool_names(key: str, names: Any) -> tuple[str, ...]:
    if isinstance(names, list):  # Gemini CLI lets a name have its parameters, as `f(a, b)`
        names = [name.partition("(")[0] if isinstance(name, str) else name for name in names]
    with located(key):
        return parse(_Names, names).root


def _oauth(written: Any, scopes: Any) -> tuple[dict[str, Any], list[str]]:
    """Split an entry's `oauth` into the fields that we support and the keys that we ignore."""
    if isinstance(written, bool):
        written = {"enabled": written}
    if not isinstance(written, Mapping):
        raise InputError("oauth: should be an object, or false")
    fields = {"scopes": scopes}
    unknown = []
    for key, value in written.items():
        field = "scopes" if key == "scope" else to_snake(str(key))
        if field in OAuth.model_fields:
            fields[field] = value
        else:
            unknown.append(f"oauth.{key}")
    return fields, unknown


def inherited_by(assistant: Assistant) -> dict[str, str]:
    """The part of our environment that the assistant would have passed on to a server."""
    return {
        name: value
        for name, value in os.environ.items()
        if re.match(assistant.passes_on, name) and not name.startswith("MCP_ROUTER_")
    }


def network_settings() -> dict[str, str]:
    """Our proxy and certificate variables, which a server needs to get past a company's proxy."""
    return {name: value for name, value in os.environ.items() if _NETWORK.fullmatch(name)}
