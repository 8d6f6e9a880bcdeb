"""A stdio server as a child process, on Windows. There the SDK ends the tree, with a job object."""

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
    """`log` gets the last lines of its stderr once it has ended, since they tell why."""
    args, env = list(spec.args), spec.inherited | spec.env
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
    """Arguments that `cmd.exe` passes on whole, and the variables that they stand for.

    It would end a command at `&`, and Python quotes only what has a space. A variable is expanded
    once, and the quotes in its value then protect the rest.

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
