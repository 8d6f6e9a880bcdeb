"""`mcp-router snapshot`: each server's tools, saved as a catalog for the cell."""

import logging
import math
from argparse import Namespace

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.common.text import inert
from mcp_router.core.profile import profiles
from mcp_router.files.snapshots import save_snapshot
from mcp_router.files.storage import make_folder
from mcp_router.router import MultiSessionClient, ServerStatus
from mcp_router.router.client import pool_of
from mcp_router.router.config.options import Timeouts

_SOME_FAILED = 1


def run(args: Namespace) -> int:
    log_to_stderr(logging.WARNING)
    client = MultiSessionClient.from_config(
        server_list_from(args), **given(args, Timeouts.model_fields)
    )
    make_folder(args.out)
    servers = run_to_the_end(_list_all(client), clean_up=pool_of(client).stop)
    width = max(len(inert(name)) for name in ["server", *servers])
    print(f"{'server':{width}}  tools   tokens  state")
    for name, server in servers.items():
        if server.state == "ready":
            tools = [
                t.model_dump(by_alias=True, exclude_none=True, mode="json") for t in server.tools
            ]
            file = save_snapshot(args.out, name, tools)
            cost = sum(tool.tokens for tool in profiles(tools))
            row = f"{len(tools):5}  {cost:7}  saved to {file}"
        else:
            row = f"{'-':>5}  {'-':>7}  unavailable, any earlier file is kept: {server.error}"
        print(f"{inert(name):{width}}  {inert(row)}")
    return 0 if all(server.state == "ready" for server in servers.values()) else _SOME_FAILED


async def _list_all(client: MultiSessionClient) -> dict[str, ServerStatus]:
    async with client:
        await pool_of(client).wait_for_start(patience=math.inf)
        return client.servers
