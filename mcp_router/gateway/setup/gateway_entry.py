"""Building the server entry that starts the gateway, in the format that each assistant expects."""

import math
import os
import shutil
import sys
import sysconfig
from collections.abc import Collection, Mapping
from os.path import realpath
from pathlib import Path
from typing import Any

from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS

from mcp_router.cell import manifest
from mcp_router.files.config import own_config
from mcp_router.servers.assistants.base import EVERY_NAME, Assistant
from mcp_router.servers.lists import ServerList
from mcp_router.servers.options import RouterSection
from mcp_router.servers.saved_lists import LIST_VARIABLE, PROJECT_VARIABLE
from mcp_router.servers.spec import ServerSpec


def own_command() -> list[str]:
    """The command that runs MCP Router, as a full path, since an assistant's `PATH` may differ."""
    if Path(sys.argv[0]).stem == manifest.NAME:
        return [os.path.abspath(sys.argv[0])]
    script = shutil.which(manifest.NAME, path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-m", "mcp_router"]


def serves_our_config(entry: Mapping[str, Any]) -> bool:
    """Whether a gateway's entry names the config file that this run of setup would write."""
    words = entry.get("args", entry.get("command"))
    return isinstance(words, list) and realpath(own_config()) in map(realpath, map(str, words))


def program_of(entry: Mapping[str, Any]) -> str:
    """The program that a gateway's entry starts."""
    command = entry.get("command", entry.get("cmd"))
    return str(command[0] if isinstance(command, list) and command else command)


def withheld_variables(spec: ServerSpec, assistant: Assistant) -> list[str]:
    """The environment variables that a server needs and the assistant cannot pass to a gateway."""
    if assistant.placeholder or assistant.variables_key or assistant.passes_on == EVERY_NAME:
        return []
    return _variables([spec])


def gateway_entry(
    listed: ServerList, specs: Collection[ServerSpec], options: RouterSection
) -> dict[str, Any]:
    """The entry to put in `listed` for a gateway that serves `specs`. The entry holds no secret."""
    assistant = listed.assistant
    env = {LIST_VARIABLE: str(listed.file)}
    if listed.project:
        env[PROJECT_VARIABLE] = listed.project
    elif assistant.project_placeholder and any(spec.uses_project for spec in specs):
        env[PROJECT_VARIABLE] = assistant.project_placeholder
    if folder := os.environ.get("XDG_CONFIG_HOME"):  # the saved logins and listings are under it
        env["XDG_CONFIG_HOME"] = folder
    names = _variables(specs)
    if assistant.placeholder:
        # Skip a variable that is not set, as some assistants would pass on its placeholder as text.
        env |= {name: assistant.placeholder.format(name) for name in names if name in os.environ}
    words = [*own_command(), "gateway", "--config", str(own_config().absolute())]
    is_command_a_list = assistant.spellings.get("args") == "command"
    args = words if is_command_a_list else words[1:]
    fields: dict[str, Any] = {"command": words[0], "args": args, "env": env}
    if names and assistant.variables_key:
        fields[assistant.variables_key] = names
    # The assistant's timeout for the gateway must be at least as long as any moved server's.
    if limits := [spec.call_timeout for spec in specs if spec.call_timeout]:
        seconds = max(*limits, options.call_timeout, assistant.call_timeout())
        fields["timeout"] = math.ceil(seconds / (assistant.timeout_unit or 1))
    respelt = {assistant.spellings.get(key, key): value for key, value in fields.items()}
    return {**assistant.entry, **respelt}


def refreshed(written: Mapping[str, Any], fresh: Mapping[str, Any], assistant: Assistant) -> Any:
    """Update the gateway's `written` entry from a `fresh` one, keeping what the user added."""
    entry = {**fresh, **written}
    env, args, timeout = (assistant.spellings.get(key, key) for key in ("env", "args", "timeout"))
    entry[env] = {**written.get(env, {}), **fresh[env]}
    words = written.get(args)
    if isinstance(words, list) and "gateway" in words:
        command = assistant.spellings.get("command", "command")
        entry[command] = fresh[command]  # the program may have been reinstalled elsewhere
        launcher = fresh[args][: fresh[args].index("gateway")]
        entry[args] = launcher + words[words.index("gateway") :]
    key = assistant.variables_key
    if key in fresh:
        entry[key] = [*entry[key], *(name for name in fresh[key] if name not in entry[key])]
    if timeout in fresh and isinstance(entry[timeout], int | float):
        entry[timeout] = max(entry[timeout], fresh[timeout])
    return entry


def _variables(specs: Collection[ServerSpec]) -> list[str]:
    """The environment variables that the servers read, except those that every server inherits."""
    return sorted(
        {name for spec in specs for name in spec.variables} - {*DEFAULT_INHERITED_ENV_VARS}
    )
