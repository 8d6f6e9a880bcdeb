"""The commands that host the cell: `mcp-router shell`, `serve` and `help`."""

import logging
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress

from mcp_router.cell import manifest
from mcp_router.cell.shell import USAGE, Shell, is_unfinished
from mcp_router.common.errors import needs_extra

# Matches the start of a tool call or a slash command. No line of JSON starts that way, and neither
# does a `//` or `/*` comment.
_NEW_ENTRY = re.compile(rf"{manifest.TOOL}|/\w")


def run_shell(args: Namespace) -> int:
    """Answer each line of standard input, as an assistant with the cell loaded would."""
    shell = Shell(args.config, args.catalog or ())
    is_typed = sys.stdin.isatty()
    if is_typed:
        with suppress(ImportError):  # Windows has line editing without it
            import readline  # noqa: F401
        print(f"{shell.status()}\n\n{USAGE}\n")
    for entry in _entries(is_typed):
        if entry in ("/quit", "/exit"):
            break
        if entry:
            print(shell.reply(entry), flush=True)
    return 0


def run_serve(args: Namespace) -> int:
    """Serve the cell as an MCP server, until the client leaves."""
    with needs_extra("mcp"):
        from mcp_router.cell.server import cell_server
        from mcp_router.cli.live import endpoint_from, log_to_stderr, run_to_the_end
        from mcp_router.serving.stdio import serve_stdio
        from mcp_router.serving.streamable_http import serve_http

    log_to_stderr(logging.INFO)
    server = cell_server(args.config)
    if endpoint := endpoint_from(args.http):
        run_to_the_end(serve_http(server, endpoint, asks_questions=False))
    else:
        run_to_the_end(serve_stdio(server))
    return 0


def run_help(args: Namespace) -> int:
    """Print the help page."""
    print(manifest.HELP_PAGE.read_text(encoding="utf-8"), end="")
    return 0


def _entries(is_typed: bool) -> Iterator[str]:
    """Each entry on standard input: one line, or a tool call's lines up to its closing bracket."""
    entry = ""
    with suppress(EOFError):
        while True:
            prompt = "... " if entry else "> "
            line = input(prompt if is_typed else "").strip()
            if entry and _NEW_ENTRY.match(line):
                yield entry  # the previous call's brackets never closed, which the shell reports
                entry = ""
            entry = f"{entry}\n{line}".strip()
            if not is_unfinished(entry):
                yield entry
                entry = ""
    yield entry
