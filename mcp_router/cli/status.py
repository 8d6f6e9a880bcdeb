"""`mcp-router status`."""

import logging
from argparse import Namespace

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.common.text import as_table, inert, to_json
from mcp_router.setup.status import Row, Status

_SOMETHING_IS_WRONG = 1


def run(args: Namespace) -> int:
    """Print a row for each server, and then what needs mending."""
    log_to_stderr(logging.ERROR)  # the rows have the servers' faults
    status = Status()
    examining = status.examine(server_list_from(args), given(args, ["start_timeout"]))
    run_to_the_end(examining, clean_up=status.stop)
    problems, notes = list(dict.fromkeys(status.problems)), list(dict.fromkeys(status.notes))
    if args.json:
        servers = [row._asdict() for row in status.rows]
        found = {"ok": status.is_well, "servers": servers, "problems": problems, "notes": notes}
        print(to_json(found, indent=2))
    else:
        rows = [("server", "place", "state", "tools", "last error"), *map(_cells, status.rows)]
        table = [*as_table(rows, align="<<<><"), ""] if status.rows else []
        ending = ["Nothing is wrong."] if status.is_well else []
        print(*table, *map(inert, problems + notes), *ending, sep="\n")
    return 0 if status.is_well else _SOMETHING_IS_WRONG


def _cells(row: Row) -> list[str]:
    error = f"{row.error}. {row.advice}" if row.advice else row.error
    return [row.server, row.place, row.state, "-" if row.tools is None else str(row.tools), error]
