"""`mcp-router eval`: scores on labelled queries, the misses, and the effect of `min_relevance`."""

import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mcp_router.cell.catalogs import configured_catalog
from mcp_router.cli.settings import settings_from
from mcp_router.common.errors import InputError, quoted, unknown_name
from mcp_router.common.text import inert, shortened, to_json
from mcp_router.quality.cases import read_cases
from mcp_router.quality.evaluation import score

_TOO_LOW = 1
_GATED = ("top1", "recall5", "served", "abstains")
_MEANINGS = {
    "top1": "% of queries with a needed tool ranked first, kept or not",
    "recall5": "% of the needed tools ranked in the first five, kept or not",
    "served": "% of the needed tools kept",
    "abstains": "% of the queries that need no tool and got none",
    "tokens": "mean cost of the tools kept",
}


def run_eval(args: Namespace) -> int:
    """Print the figures and the misses. A figure that is under its `--fail-under` exits 1."""
    least = dict(map(_threshold, args.fail_under or ()))
    settings = settings_from(args)
    if not settings.catalog:
        raise InputError("eval needs --catalog, or a `catalog` in the config")
    # Do not learn from the usage log that is being scored, or each query would match its own entry.
    is_log = Path(settings.usage_log or "").resolve() == args.queries.resolve()
    catalog = configured_catalog(settings, learn=not is_log)
    cases = read_cases(args.queries, catalog, is_log=is_log)
    progress = tqdm(cases, unit=" queries", delay=2, leave=False, disable=None)
    found = score(progress, catalog, settings.preferences() | {"chat": args.chat})
    if args.json:
        print(to_json(found, indent=2))
    else:
        _print(found, settings.min_relevance)
    if unmeasured := least.keys() - found["figures"].keys():
        raise InputError(f"--fail-under: none of these queries bears on {min(unmeasured)}")
    too_low = [name for name in least if found["figures"][name] < least[name]]
    for name in too_low:
        print(f"{name} is {found['figures'][name]}, under {least[name]:g}", file=sys.stderr)
    return _TOO_LOW if too_low else 0


def _threshold(flag: str) -> tuple[str, float]:
    """The figure that a `--fail-under` is about, and its least value."""
    name, _, number = flag.rpartition("=")
    if name and name not in _GATED:
        raise InputError(f"--fail-under: {unknown_name(name, _GATED)}")
    with suppress(ValueError):
        percent = float(number.removesuffix("%"))
        if 0 <= percent <= 100:
            return name or "served", percent
    raise InputError(f"--fail-under: should be a percentage from 0 to 100 (got {quoted(number)})")


def _print(found: dict[str, Any], floor: float) -> None:
    for title, key, got in (
        ("Misses", "misses", "kept"),
        ("A wrong tool first", "wrong_first", "first"),
    ):
        print(f"{title}: {len(found[key])}")
        for case in found[key]:
            print(inert(f"  {shortened(case['query'], 200)}"))
            for name in ("needed", got):
                print(inert(f"    {name:8}{', '.join(case[name]) or 'no tool'}"))
        print()
    print(f"{found['queries']} queries over {found['tools']} tools")
    for name, value in found["figures"].items():
        print(f"  {name:9}{value:7}  {_MEANINGS[name]}")
    if found["by_kind"]:
        print("\n" + _row("kind", {name: name for name in _MEANINGS}, *_MEANINGS))
        for kind, figures in found["by_kind"].items():
            print(_row(inert(shortened(kind, 40)), figures, *_MEANINGS))
    print("\nmin_relevance    served  abstains    tokens")
    for min_relevance, figures in found["by_min_relevance"].items():
        row = _row(min_relevance, figures, "served", "abstains", "tokens")
        print(f"{row}  in force" if min_relevance == floor else row)


def _row(label: str | float, figures: dict[str, Any], *names: str) -> str:
    return f"{label:13}" + "".join(f"{figures.get(name, '-'):>10}" for name in names)
