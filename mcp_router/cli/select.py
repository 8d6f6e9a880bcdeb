"""`mcp-router select`."""

import os
import sys
from argparse import Namespace
from collections import defaultdict

from mcp_router.api import Catalog, select_tools
from mcp_router.cell.demo import demo_catalog
from mcp_router.cell.handover import handed_over
from mcp_router.cell.report import catalog_line, report
from mcp_router.cli.parser import given
from mcp_router.cli.settings import settings_from
from mcp_router.common.errors import InputError, quoted
from mcp_router.common.text import to_json
from mcp_router.core.call import Call


def run(args: Namespace) -> int:
    settings = settings_from(args)
    members = settings.preferences() | given(args, Call.model_fields)
    # In an ASCII locale Python hands over other bytes undecoded.
    typed = " ".join(args.query).encode(errors="surrogateescape")
    members["query"] = typed.decode(errors="replace")
    if args.aliases:
        members["aliases"] = _aliases(args.aliases)
    catalog = Catalog.load(*settings.catalog) if settings.catalog else demo_catalog()
    answer = select_tools(tools=catalog, **members)
    if args.json:
        print(to_json(handed_over(answer, catalog).to_dict(), indent=2))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        source = catalog_line(settings.catalog, catalog)
        budget = Call.model_validate(members).budget_tokens
        print(report(members["query"], source, answer, budget, colour))
    return 0


def _aliases(flags: list[str]) -> dict[str, list[str]]:
    aliases = defaultdict(list)
    for flag in flags:
        word, _, alike = flag.partition("=")
        if not alike:
            raise InputError(f"--aliases: should be WORD=A,B (got {quoted(flag)})")
        aliases[word].append(alike)
    return aliases
