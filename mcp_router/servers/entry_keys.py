"""The keys that assistants use in a server's entry.

No two assistants give a key different meanings, so every key is accepted in every file.
"""

# Each field, and the keys that can fill it. If an entry has several of the keys, the first wins.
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
    "headers_helper": ("headersHelper",),
    "token_variable": ("bearer_token_env_var",),
    "oauth": ("oauth",),
    "scopes": ("scopes",),
    "timeout": ("timeout",),
    "start_timeout": ("start_timeout", "startup_timeout_sec", "connect_timeout"),
    "start_timeout_ms": ("startup_timeout_ms",),
    "call_timeout": ("call_timeout", "tool_timeout_sec"),
}
# Keys that allow or deny tools. If an entry has several of these lists, all of them apply.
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
# Keys that we do not honour, and that protect nothing, so that `setup --move` may give them up.
CONVENIENCES = (*OFF_BY_DEFAULT, "autoApprove", "alwaysAllow")
# The types of Goose's built-in extensions, which it lists among the MCP servers.
BUILT_IN_TYPES = ("builtin", "platform", "frontend", "inline_python")
