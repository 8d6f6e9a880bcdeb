"""The `mcp-router` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from mcp_router.cli.parser import build_parser
from mcp_router.common.errors import InputError, MissingExtraError
from mcp_router.common.text import inert

__all__ = ["main"]

_BAD_INPUT = 2
_INTERRUPTED = 130
# The module that holds each command. A command that is not listed has a module of its own name.
_MODULES = {
    "call": "gateway",
    "status": "gateway",
    "help": "cell",
    "serve": "cell",
    "shell": "cell",
    "logout": "login",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else in `sys.argv`, and return its exit status."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # UTF-8, whatever the locale
            encoding = "utf-8-sig" if stream is sys.stdin else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"mcp-router: {inert(str(message))}\n"
    parser = build_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 0
    try:
        # A command's module is imported only to run it, which keeps `select` quick to start.
        module = import_module(f"mcp_router.cli.{_MODULES.get(args.command, args.command)}")
        status: int = getattr(module, f"run_{args.command}")(args)
        sys.stdout.flush()
    except (InputError, MissingExtraError) as error:
        print(f"mcp-router: {inert(str(error))}", file=sys.stderr)
        return _BAD_INPUT
    except MemoryError:
        print("mcp-router: the input needs more memory than there is", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
