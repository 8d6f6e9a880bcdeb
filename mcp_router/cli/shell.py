"""`mcp-router shell`."""

import sys
from argparse import Namespace
from contextlib import suppress

from mcp_router.hosts.shell import USAGE, Shell


def run(args: Namespace) -> int:
    shell = Shell(args.config, args.catalog or ())
    typed = sys.stdin.isatty()
    if typed:
        with suppress(ImportError):  # Windows has line editing without it
            import readline  # noqa: F401
        print(f"{shell.status()}\n\n{USAGE}\n")
    with suppress(EOFError):
        while (line := input("> " if typed else "").strip()) not in ("/quit", "/exit"):
            if line:
                print(shell.reply(line), flush=True)
    return 0
