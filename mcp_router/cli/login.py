"""`mcp-router login` and `logout`: OAuth, for one server of the list."""

import asyncio
import logging
import threading
import webbrowser
from argparse import Namespace

from mcp_router.cli.live import log_to_stderr
from mcp_router.cli.settings import server_list_from
from mcp_router.common.errors import InputError, located, unknown_name
from mcp_router.common.text import inert
from mcp_router.common.validation import parse
from mcp_router.router.client.oauth import Login
from mcp_router.servers.config import load
from mcp_router.servers.spec import ServerSpec


def run_login(args: Namespace) -> int:
    """Have the user log in with a browser, and store the tokens."""

    def show(url: str) -> None:
        print(f"To log in, open this address:\n\n{inert(url)}\n\nWaiting...", flush=True)
        if not args.no_browser:  # in a thread, as some browsers block until they are closed
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    log_to_stderr(logging.WARNING)
    login = _login_from(args)
    with located(args.server):
        asyncio.run(login.log_in(show))
    print(f"Logged in to {inert(args.server)}. A gateway that is running needs no restart.")
    return 0


def run_logout(args: Namespace) -> int:
    """Revoke and delete a server's tokens."""
    log_to_stderr(logging.WARNING)
    name = inert(args.server)
    # A server that has been removed from the list can still be named by its URL.
    is_url = args.server.startswith(("http://", "https://"))
    if is_url:
        login = Login(name, parse(ServerSpec, {"type": "http", "url": args.server}))
    else:
        login = _login_from(args)
    had_login = bool(login.folders(every_entry=is_url))
    is_revoked = asyncio.run(login.log_out(every_entry=is_url))
    if not had_login:
        print(f"There was no login to {name}.")
    elif is_revoked:
        print(f"Logged out of {name}. Its tokens are revoked and deleted.")
    else:
        print(
            f"Logged out of {name}. Its tokens are deleted, but its provider did not revoke them."
        )
    return 0


def _login_from(args: Namespace) -> Login:
    """The login of the server that the command line names."""
    file = server_list_from(args)
    specs = load(file).servers
    if args.server not in specs:
        raise InputError(
            f"{file}: among the servers in use here, {unknown_name(args.server, specs)}"
        )
    if problem := specs[args.server].problem:
        raise InputError(f"{file}: {args.server}: {problem}")
    return Login(args.server, specs[args.server])
