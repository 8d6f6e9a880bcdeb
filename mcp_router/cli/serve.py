"""`mcp-router serve`."""

import logging
from argparse import Namespace

from mcp_router.cli.live import endpoint_from, log_to_stderr, run_to_the_end
from mcp_router.hosts.mcp.server import cell_server
from mcp_router.hosts.mcp.serving import serve


def run(args: Namespace) -> int:
    log_to_stderr(logging.INFO)
    server = cell_server(args.config)
    run_to_the_end(serve(server, endpoint_from(args.http), asks_questions=False))
    return 0
