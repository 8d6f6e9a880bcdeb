"""`mcp-router gateway`."""

import logging
from argparse import Namespace

from mcp_router.cli.live import endpoint_from, log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.files.reader import read_document
from mcp_router.hosts.mcp.gateway import Gateway
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client import pool_of
from mcp_router.router.config.options import Routing, Timeouts, read_options


def run(args: Namespace) -> int:
    log_to_stderr(logging.INFO)
    client = MultiSessionClient.from_config(args.config, **given(args, Timeouts.model_fields))
    options = read_options(read_document(args.config), args.config)
    routing = {name: getattr(options, name) for name in Routing.model_fields}
    router = ToolRouter(client, **routing | given(args, Routing.model_fields))
    endpoint = endpoint_from(args.http)
    run_to_the_end(Gateway(router, pool_of(client)).run(endpoint), clean_up=pool_of(client).stop)
    return 0
