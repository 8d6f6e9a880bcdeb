"""`mcp-router logout`: forgetting one server's login."""

import asyncio
from argparse import Namespace

from mcp_router.cli.login import login_from
from mcp_router.common.text import inert


def run(args: Namespace) -> int:
    login, name = login_from(args), inert(args.server)
    had_login = login.stamp() is not None
    revoked = asyncio.run(login.log_out())
    if not had_login:
        print(f"There was no login to {name}.")
    elif revoked:
        print(f"Logged out of {name}. Its tokens are revoked and deleted.")
    else:
        print(
            f"Logged out of {name}. Its tokens are deleted, but its provider did not revoke them."
        )
    return 0
