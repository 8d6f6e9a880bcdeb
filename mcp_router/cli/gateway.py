"""`mcp-router gateway`."""

import logging
import os
from argparse import Namespace
from functools import partial

from mcp_router.cli.live import endpoint_from, log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.hosts.mcp.gateway import Gateway
from mcp_router.servers.config import load
from mcp_router.servers.options import RouterSection
from mcp_router.servers.saved_lists import LIST_VARIABLE


def run(args: Namespace) -> int:
    """Serve the listed servers as one, until the client leaves."""
    log_to_stderr(logging.DEBUG if args.verbose else logging.INFO)
    gateway = gateway_from(args)
    run_to_the_end(gateway.run(endpoint_from(args.http)), clean_up=gateway.stop)
    return 0


def gateway_from(args: Namespace) -> Gateway:
    """The gateway that a command line asks for. One that setup's entry starts always connects."""
    flags = given(args, RouterSection.model_fields)
    is_from_setup = bool(os.environ.get(LIST_VARIABLE))
    return Gateway(partial(load, server_list_from(args), flags), must_connect=is_from_setup)
