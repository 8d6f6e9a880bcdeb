"""Running a stdio server on Windows, where the SDK ends the process tree with a job object."""

import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from mcp.client.stdio import StdioServerParameters, stdio_client

from mcp_router.servers.spec import ServerSpec

_LAST_BYTES = 2**14


@asynccontextmanager
async def windows_child_server(spec: ServerSpec, log: Callable[[str], None]) -> AsyncIterator[Any]:
    """Run the server, and yield its streams.

    After the server ends, `log` gets the last lines of its stderr, which usually say why it ended.
    """
    args = list(spec.args)
    env = spec.inherited | spec.env
    if (shutil.which(spec.command) or spec.command).lower().endswith((".cmd", ".bat")):
        args, quoted = for_batch_file(args)
        env |= quoted
    parameters = StdioServerParameters(command=spec.command, args=args, env=env, cwd=spec.cwd)
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        try:
            async with stdio_client(parameters, errlog=stderr) as streams:
                yield streams
        finally:
            stderr.seek(max(0, stderr.seek(0, 2) - _LAST_BYTES))
            for line in stderr:
                log(line)


def for_batch_file(args: list[str]) -> tuple[list[str], dict[str, str]]:
    """Protect arguments from `cmd.exe`. Returns the new arguments, and the variables that they use.

    `cmd.exe` ends a command at `&`, and Python quotes only arguments that have a space. So an
    argument with special characters is moved, in quotes, into an environment variable. `cmd.exe`
    expands the variable only once, and the quotes then protect its value.

    >>> for_batch_file(["-y", "https://a/?b&c"])
    (['-y', '%MCP_ROUTER_ARG1%'], {'MCP_ROUTER_ARG1': '"https://a/?b&c"'})
    """
    words, variables = [], {}
    for number, arg in enumerate(args):
        if re.search(r'[&|<>^%()!",;=]', arg):
            name = f"MCP_ROUTER_ARG{number}"
            doubled = re.sub(r'(\\+)(?="|\Z)', r"\1\1", arg).replace('"', '""')
            variables[name] = f'"{doubled}"'
            arg = f"%{name}%"
        words.append(arg)
    return words, variables
