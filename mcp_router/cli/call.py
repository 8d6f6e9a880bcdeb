"""`mcp-router call`: one tool, through the same policy as a model's call."""

import logging
import math
from argparse import Namespace

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.common.errors import located, needs_extra
from mcp_router.common.text import inert, to_json
from mcp_router.files.reader import parse_json
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.servers.config import load

with needs_extra("mcp"):
    from mcp import types

    from mcp_router.adapters.results import text_of

_FAILED = 1


def run(args: Namespace) -> int:
    """Print the tool's result. A refusal or an error result exits 1."""
    log_to_stderr(logging.ERROR)
    with located("JSON"):
        arguments = parse_json(args.arguments or "{}")
    router = ToolRouter(MultiSessionClient({}))
    router.configure(load(server_list_from(args), given(args, ["start_timeout"])))

    async def call() -> types.CallToolResult:
        async with router.client:
            if not router.directory.reachable().named(args.tool):
                await router.client.wait_for_start(patience=math.inf)
            return await router.call_tool(args.tool, arguments)

    result = run_to_the_end(call(), clean_up=router.client.stop)
    if args.json:
        print(to_json(result.model_dump(by_alias=True, exclude_none=True, mode="json"), indent=2))
    else:
        print(*map(inert, text_of(result).splitlines()), sep="\n")
    return _FAILED if result.is_error else 0
