"""`mcp-router gateway`, and `call` and `status`, which connect to servers as the gateway does."""

import logging
import math
import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from mcp_router.cli.live import endpoint_from, log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.common.errors import InputError, located, needs_extra
from mcp_router.common.text import as_table, inert, to_json
from mcp_router.files.reader import parse_json
from mcp_router.servers.assistants import ASSISTANTS
from mcp_router.servers.config import load
from mcp_router.servers.options import RouterSection
from mcp_router.servers.saved_lists import LIST_VARIABLE

with needs_extra("mcp"):
    from mcp import types

    from mcp_router.adapters.results import text_of
    from mcp_router.gateway.server import Gateway
    from mcp_router.gateway.status import Row, Status
    from mcp_router.router.client.caller import Caller
    from mcp_router.router.client.pool import Pool
    from mcp_router.router.dispatcher import Dispatcher

_FAILED = 1


def run_gateway(args: Namespace) -> int:
    """Serve the listed servers as one, until the client leaves."""
    log_to_stderr(logging.DEBUG if args.verbose else logging.INFO)
    gateway = gateway_from(args)
    run_to_the_end(gateway.run(endpoint_from(args.http)), clean_up=gateway.stop)
    return 0


def gateway_from(args: Namespace) -> Gateway:
    """The gateway that a command line asks for.

    If an assistant starts the gateway from the entry that setup wrote, the gateway runs even if its
    config does not load. It can then report the error to the assistant.
    """
    file = server_list_from(args)
    _refuse_an_assistants_file(file)
    flags = given(args, RouterSection.model_fields)
    is_from_setup = bool(os.environ.get(LIST_VARIABLE))
    return Gateway(partial(load, file, flags), must_connect=is_from_setup)


def run_call(args: Namespace) -> int:
    """Call one tool as a model would, and print the result. A refusal or an error exits 1."""
    log_to_stderr(logging.ERROR)
    with located("JSON"):
        arguments = parse_json(args.arguments or "{}")
    pool = Pool()
    dispatcher = Dispatcher(pool)
    dispatcher.configure(load(server_list_from(args), given(args, ["start_timeout"])))

    async def call() -> types.CallToolResult:
        async with pool:
            if not dispatcher.directory.reachable().named(args.tool):
                await pool.wait_for_start(patience=math.inf)
            outcome = await dispatcher.dispatch(args.tool, arguments, Caller())
            return outcome.result

    result = run_to_the_end(call(), clean_up=pool.stop)
    if args.json:
        print(to_json(result.model_dump(by_alias=True, exclude_none=True, mode="json"), indent=2))
    else:
        print(*map(inert, text_of(result).splitlines()), sep="\n")
    return _FAILED if result.is_error else 0


def run_status(args: Namespace) -> int:
    """Print a row for each server, and then what needs mending. Any problem exits 1."""
    log_to_stderr(logging.ERROR)  # the table reports the servers' faults
    status = Status()
    examining = status.examine(server_list_from(args), given(args, ["start_timeout"]))
    run_to_the_end(examining, clean_up=status.stop)
    problems = list(dict.fromkeys(status.problems))
    notes = list(dict.fromkeys(status.notes))
    if args.json:
        servers = [row._asdict() for row in status.rows]
        found = {"ok": status.is_well, "servers": servers, "problems": problems, "notes": notes}
        print(to_json(found, indent=2))
    else:
        rows = [("server", "place", "state", "tools", "last error"), *map(_cells, status.rows)]
        table = [*as_table(rows, align="<<<><"), ""] if status.rows else []
        ending = ["Nothing is wrong."] if status.is_well else []
        print(*table, *map(inert, problems + notes), *ending, sep="\n")
    return 0 if status.is_well else _FAILED


def _refuse_an_assistants_file(file: Path) -> None:
    for assistant in ASSISTANTS.values():
        if assistant.owns(file):
            raise InputError(
                f"{file}: is {assistant.name}'s own file, and the gateway would not apply that "
                "assistant's rules to its servers. Either give --config a copy of the file, under "
                "another name, or run `mcp-router setup --apply --move NAME`"
            )


def _cells(row: Row) -> list[str]:
    error = f"{row.error}. {row.advice}" if row.advice else row.error
    return [row.server, row.place, row.state, "-" if row.tools is None else str(row.tools), error]
