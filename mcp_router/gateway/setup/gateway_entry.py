"""The entry that starts the gateway, in an assistant's own spelling."""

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
    """How to run this program from anywhere. An assistant need not have the user's `PATH`."""
    if Path(sys.argv[0]).stem == manifest.NAME:
        return [os.path.abspath(sys.argv[0])]
    script = shutil.which(manifest.NAME, path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-m", "mcp_router"]


def serves_our_config(entry: Mapping[str, Any]) -> bool:
    """Whether an entry of ours starts its gateway on the config that we would now write."""
    words = entry.get("args", entry.get("command"))
    return isinstance(words, list) and realpath(own_config()) in map(realpath, map(str, words))


def program_of(entry: Mapping[str, Any]) -> str:
    """The program that an entry of ours starts."""
    command = entry.get("command", entry.get("cmd"))
    return str(command[0] if isinstance(command, list) and command else command)


def withheld_variables(spec: ServerSpec, assistant: Assistant) -> list[str]:
    """The variables that a server's entry reads, and that the assistant gives no gateway."""
    if assistant.placeholder or assistant.variables_key or assistant.passes_on == EVERY_NAME:
        return []
    return _variables([spec])


def gateway_entry(
    listed: ServerList, specs: Collection[ServerSpec], options: RouterSection
) -> dict[str, Any]:
    """The entry for a gateway that serves `specs`, to go in `listed`. It holds no secret."""
    assistant = listed.assistant
    env = {LIST_VARIABLE: str(listed.file)}
    if listed.project:
        env[PROJECT_VARIABLE] = listed.project
    elif assistant.project_placeholder and any(spec.uses_project for spec in specs):
        env[PROJECT_VARIABLE] = assistant.project_placeholder
    if folder := os.environ.get("XDG_CONFIG_HOME"):  # where the logins and listings are
        env["XDG_CONFIG_HOME"] = folder
    names = _variables(specs)
    if assistant.placeholder:  # some would pass on the placeholder of a variable that is not set
        env |= {name: assistant.placeholder.format(name) for name in names if name in os.environ}
    words = [*own_command(), "gateway", "--config", str(own_config().absolute())]
    is_one_list = assistant.spellings.get("args") == "command"
    fields: dict[str, Any] = {"command": words[0], "args": words if is_one_list else words[1:]}
    fields["env"] = env
    if names and assistant.variables_key:
        fields[assistant.variables_key] = names
    # The assistant's own limit on the gateway must not cut short what a server was allowed.
    if limits := [spec.call_timeout for spec in specs if spec.call_timeout]:
        seconds = max(*limits, options.call_timeout, assistant.call_timeout())
        fields["timeout"] = math.ceil(seconds / (assistant.timeout_unit or 1))
    return {**assistant.entry, **{assistant.spellings.get(k, k): v for k, v in fields.items()}}


def refreshed(written: Mapping[str, Any], fresh: Mapping[str, Any], assistant: Assistant) -> Any:
    """An entry from an earlier run, brought up to date. What the user added to it is kept."""
    entry = {**fresh, **written}
    env, args, timeout = (assistant.spellings.get(key, key) for key in ("env", "args", "timeout"))
    entry[env] = {**written.get(env, {}), **fresh[env]}
    if isinstance(words := written.get(args), list) and "gateway" in words:
        command = assistant.spellings.get("command", "command")
        entry[command] = fresh[command]  # the program may have been installed anew
        entry[args] = fresh[args][: fresh[args].index("gateway")] + words[words.index("gateway") :]
    if (key := assistant.variables_key) in fresh:
        entry[key] = [*entry[key], *(name for name in fresh[key] if name not in entry[key])]
    if timeout in fresh and isinstance(entry[timeout], int | float):
        entry[timeout] = max(entry[timeout], fresh[timeout])
    return entry


def _variables(specs: Collection[ServerSpec]) -> list[str]:
    return sorted(
        {name for spec in specs for name in spec.variables} - {*DEFAULT_INHERITED_ENV_VARS}
    )
