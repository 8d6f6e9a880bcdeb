"""`mcp-router help`."""

from argparse import Namespace

from mcp_router.cell import manifest


def run(args: Namespace) -> int:
    print(manifest.HELP_PAGE.read_text(encoding="utf-8"), end="")
    return 0
