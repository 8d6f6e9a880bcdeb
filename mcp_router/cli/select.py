"""`mcp-router select`: the tools that a query would get from a catalog, and why."""

import os
import sys
from argparse import Namespace
from collections import defaultdict
from typing import Any

from mcp_router.catalog import Catalog, index_of
from mcp_router.cell.catalogs import configured_catalog, described
from mcp_router.cell.handover import hand_over
from mcp_router.cell.report import report, why_report
from mcp_router.cli.parser import given
from mcp_router.cli.settings import settings_from
from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.text import to_json
from mcp_router.common.validation import parse
from mcp_router.core.explanation import explanation_of
from mcp_router.core.request import Request
from mcp_router.core.select import select
from mcp_router.menu.menu import saved_menu


def run_select(args: Namespace) -> int:
    """Print a query's selection as a report, as JSON or as a menu, or explain one tool's result."""
    settings = settings_from(args)
    members = settings.preferences() | given(args, Request.model_fields)
    # In an ASCII locale Python leaves an argument's non-ASCII bytes undecoded. Read them as UTF-8.
    typed = " ".join(args.query).encode(errors="surrogateescape")
    members["query"] = typed.decode(errors="replace")
    if args.aliases:
        members["aliases"] = _aliases(args.aliases)
    request = parse(Request, members)
    catalog = configured_catalog(settings)
    if args.menu:
        print(to_json(_menu(args, request, catalog), indent=2))
        return 0
    index = index_of(catalog)
    source = described(settings, catalog)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if args.why is not None:
        in_full = request.model_copy(update={"omit_rejected": False})
        with located("--why"):
            why = explanation_of(select(in_full, index, may_shorten=True), args.why)
        table = why_report(request.query, source, why, colour)
        print(to_json(why.to_dict(), indent=2) if args.json else table)
    elif args.json:
        print(to_json(hand_over(request, catalog).to_dict(), indent=2))
    else:
        print(report(select(request, index, may_shorten=True), source, colour))
    return 0


def _menu(args: Namespace, request: Request, catalog: Catalog) -> dict[str, Any]:
    """What the gateway's search would answer. A flag that the search lacks is an `InputError`."""
    preferences = ("aliases", "extra_stopwords", "min_relevance")
    ceilings = ("budget_tokens", "max_tools")
    unsupported = {*Request.model_fields, "why"} - {"query", *preferences, *ceilings}
    if others := given(args, unsupported):
        raise InputError(f"--menu: the gateway's search has no --{min(others).replace('_', '-')}")
    members = {name: getattr(request, name) for name in (*preferences, *given(args, ceilings))}
    return saved_menu(catalog, request.query, **members)


def _aliases(flags: list[str]) -> dict[str, list[str]]:
    aliases = defaultdict(list)
    for flag in flags:
        word, _, alike = flag.partition("=")
        if not alike:
            raise InputError(f"--aliases: should be WORD=A,B (got {quoted(flag)})")
        aliases[word].append(alike)
    return aliases
