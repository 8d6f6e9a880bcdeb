"""`mcp-router logout`: forgetting one server's login."""

import asyncio
import logging
from argparse import Namespace

from mcp_router.cli.live import log_to_stderr
from mcp_router.cli.login import login_from
from mcp_router.common.text import inert
from mcp_router.common.validation import parse
from mcp_router.router.client.oauth import Login
from mcp_router.servers.spec import ServerSpec


def run(args: Namespace) -> int:
    log_to_stderr(logging.WARNING)
    name = inert(args.server)
    is_url = args.server.startswith(("http://", "https://"))  # for a server that has left the list
    if is_url:
        login = Login(name, parse(ServerSpec, {"type": "http", "url": args.server}))
    else:
        login = login_from(args)
    had_login = bool(login.folders(every_entry=is_url))
    revoked = asyncio.run(login.log_out(every_entry=is_url))
    if not had_login:
        print(f"There was no login to {name}.")
    elif revoked:
        print(f"Logged out of {name}. Its tokens are revoked and deleted.")
    else:
        print(
            f"Logged out of {name}. Its tokens are deleted, but its provider did not revoke them."
        )
    return 0
