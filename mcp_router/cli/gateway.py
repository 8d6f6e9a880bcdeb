"""`mcp-router gateway`."""

import logging
from argparse import Namespace

from mcp_router.cli.live import endpoint_from, log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.hosts.mcp.gateway import Gateway
from mcp_router.router import MultiSessionClient
from mcp_router.router.client import pool_of
from mcp_router.router.config.options import Routing, Timeouts
from mcp_router.router.configured import configured_router


def run(args: Namespace) -> int:
    """Serve the listed servers as one, until the client leaves."""
    log_to_stderr(logging.DEBUG if args.verbose else logging.INFO)
    config = server_list_from(args)
    client = MultiSessionClient.from_config(config, **given(args, [*Timeouts.model_fields, "lazy"]))
    router = configured_router(client, config, **given(args, Routing.model_fields))
    endpoint, pool = endpoint_from(args.http), pool_of(client)

    async def serve() -> None:
        await Gateway(router, pool).run(endpoint)

    run_to_the_end(serve(), clean_up=pool.stop)
    return 0
