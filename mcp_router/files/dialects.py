"""How each assistant writes its server list. Adding one means adding rows here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mcp_router.common.json_values import value_at
from mcp_router.files import saved_lists

Syntax = Literal["none", "usual", "shell", "braces"]


@dataclass(frozen=True)
class Dialect:
    """What the same words mean to one assistant."""

    name: str
    key: tuple[str, ...]
    """Where in the file the servers are."""
    files: tuple[str, ...] = ()
    """How the paths of its files end."""
    variables: Syntax = "usual"
    """`usual` is `${X}`, and `$X` in `env` and `headers`. `shell` takes `$X` anywhere."""
    timeout_unit: float | None = None
    """The seconds in one unit of `timeout`. None where only the number's size can tell."""
    timeout_covers_start: bool = False
    untyped_url: Literal["http", "sse"] = "http"
    falls_back_to_sse: bool = False
    """Whether it tries SSE even where the entry says `http`."""
    passes_on: str = "(?!)"
    """A pattern for the names of the variables that its servers inherit."""
    deny_files: tuple[str, ...] = ()
    """The files in a project that deny tools, in Claude Code's way."""


_MILLISECOND, _EVERY_NAME = 0.001, ""
_PLAIN_NAMES = "(?i)(?!.*(?:token|secret|passw|key|auth|cred|private|cert))"
_USUAL_KEY = ("mcpServers",)

# Of the dialects that share a key, the first is assumed for a file that could be anyone's.
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("other", _USUAL_KEY),
        Dialect(
            "claude-code",
            _USUAL_KEY,
            (".claude.json", ".mcp.json"),
            deny_files=(".claude/settings.json", ".claude/settings.local.json"),
            timeout_unit=_MILLISECOND,
            passes_on=_EVERY_NAME,
        ),
        Dialect("claude-desktop", _USUAL_KEY, ("claude_desktop_config.json",)),
        Dialect("cursor", _USUAL_KEY, (".cursor/mcp.json",), passes_on=_EVERY_NAME),
        Dialect("windsurf", _USUAL_KEY, ("windsurf/mcp_config.json",), passes_on=_EVERY_NAME),
        Dialect(
            "gemini",
            _USUAL_KEY,
            (".gemini/settings.json",),
            variables="shell",
            timeout_unit=_MILLISECOND,
            timeout_covers_start=True,
            passes_on=_PLAIN_NAMES,
        ),
        Dialect(
            "cline", _USUAL_KEY, ("cline_mcp_settings.json",), timeout_unit=1, untyped_url="sse"
        ),
        Dialect("vscode", ("servers",), falls_back_to_sse=True, passes_on=_EVERY_NAME),
        Dialect("zed", ("context_servers",), timeout_unit=1, passes_on=_EVERY_NAME),
        Dialect("hermes", ("mcp_servers",), timeout_unit=1),
        Dialect("codex", ("mcp_servers",), ("*.toml",), variables="none"),
        Dialect("goose", ("extensions",), timeout_unit=1, passes_on=_EVERY_NAME),
        Dialect("nodecode", ("mcp", "servers")),
        Dialect(
            "opencode",
            ("mcp",),
            ("opencode.json", "opencode.jsonc"),
            variables="braces",
            timeout_unit=_MILLISECOND,
            timeout_covers_start=True,
            passes_on=_EVERY_NAME,
        ),
    )
}
KEYS = tuple(dict.fromkeys(dialect.key for dialect in DIALECTS.values()))

# A list in one of these folders belongs to the project around it.
PROJECT_FOLDERS = (".vscode", ".cursor", ".gemini", ".codex", ".zed", ".opencode")

# The keys of an entry, by the field that they fill. No two assistants use one key differently,
# so any is understood in any file. Where two are given the first wins, but lists add up.
SPELLINGS = {
    "type": ("type", "transport.type", "transport", "transportType"),
    "command": ("command.path", "command", "cmd"),
    "args": ("command.args", "args"),
    "env": ("command.env", "env", "environment", "envs"),
    "env_file": ("envFile",),
    "optional_variables": ("env_vars",),
    "required_variables": ("env_keys",),
    "cwd": ("cwd",),
    "url": ("httpUrl", "url", "serverUrl", "uri"),
    "headers": ("headers", "http_headers"),
    "header_variables": ("env_http_headers",),
    "token_variable": ("bearer_token_env_var",),
    "oauth": ("oauth",),
    "scopes": ("scopes",),
    "timeout": ("timeout",),
    "start_timeout": ("start_timeout", "startup_timeout_sec", "connect_timeout"),
    "start_timeout_ms": ("startup_timeout_ms",),
    "call_timeout": ("call_timeout", "tool_timeout_sec"),
}
ONLY_TOOLS = ("enabled_tools", "includeTools", "tools")
ONLY_TOOLS_IF_ANY = ("available_tools", "tools.include")  # here an empty list allows all
NEVER_TOOLS = ("disabled_tools", "excludeTools", "disabledTools", "tools.exclude")

# Keys that ask for the server to be confined, or run on another machine.
SANDBOXES = ("sandboxEnabled", "sandbox", "environment_id", "experimental_environment")
# Keys that tell a reader something, and change nothing.
DESCRIPTIVE = (
    *("enabled", "disabled", "name", "display_name", "title", "description", "comment", "icon"),
    *("version", "gallery", "source", "bundled", "settings", "command.settings"),
)
# Keys for which `false` is the same as leaving them out.
OFF_BY_DEFAULT = ("trust", "required", "alwaysLoad", "remote", "supports_parallel_tool_calls")
# Goose lists its own parts beside the MCP servers.
BUILT_IN_TYPES = ("builtin", "platform", "frontend", "inline_python")


def dialect_of(file: Path, key: tuple[str, ...]) -> Dialect:
    """The dialect of the list at `key`, going by the file's path where the key is shared."""
    by_key = [dialect for dialect in DIALECTS.values() if dialect.key[0] == key[0]]
    by_path = [dialect for dialect in by_key if any(map(file.match, dialect.files))]
    return (by_path or [dialect for dialect in by_key if dialect.key == key])[0]


def keys_of_lists(document: Any) -> list[tuple[str, ...]]:
    """The keys under which a file has a list of the user's servers."""

    def is_list(key: tuple[str, ...]) -> bool:
        found = value_at(document, key)
        if key not in (("mcp",), ("extensions",)):
            return found is not None
        entries = found.values() if isinstance(found, dict) else ()  # or Gemini CLI's settings
        return any(isinstance(value_at(entry, ["type"]), str) for entry in entries)

    return list(filter(is_list, KEYS))


def lists_servers(document: Any) -> bool:
    """Whether a file has servers in it: the user's, a project's, or those that setup saved."""
    others = (value_at(document, [key]) for key in ("projects", saved_lists.SECTION))
    return bool(keys_of_lists(document)) or any(others)
