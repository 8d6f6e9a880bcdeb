"""`mcp-router eval`: the figures, the misses, and the trade that each floor makes."""

from argparse import Namespace
from collections.abc import Sequence

from tqdm import tqdm

from mcp_router.api import Catalog
from mcp_router.cli.settings import settings_from
from mcp_router.common.errors import InputError
from mcp_router.common.text import inert, shortened
from mcp_router.quality.cases import read_cases
from mcp_router.quality.evaluation import Outcome, figures, try_case

_FLOORS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
_MEANINGS = {
    "top1": "% of queries with a needed tool first",
    "recall5": "% of the needed tools in the first five",
    "served": "% of the needed tools kept",
    "abstains": "% of the queries that no tool fits given none",
    "tokens": "mean cost of the tools kept",
}


def run(args: Namespace) -> int:
    settings = settings_from(args)
    if not settings.catalog:
        raise InputError("eval needs --catalog, or a `catalog` in the config")
    catalog = Catalog.load(*settings.catalog)
    cases = read_cases(args.queries, catalog)
    floors = sorted({*_FLOORS, settings.min_relevance})
    outcomes = [
        try_case(case, catalog, floors, settings.preferences())
        for case in tqdm(cases, unit=" queries", delay=2, leave=False)
    ]
    _print_misses(outcomes, settings.min_relevance)
    print(f"{len(cases)} queries over {len(catalog)} tools")
    for name, value in figures(outcomes, settings.min_relevance).items():
        print(f"  {name:9}{value:7}  {_MEANINGS[name]}")
    print("\nmin_relevance    served  abstains    tokens")
    for floor in floors:
        found = figures(outcomes, floor)
        row = "".join(f"{found.get(name, '-'):>10}" for name in ("served", "abstains", "tokens"))
        print(f"{floor:13}{row}{'  in force' * (floor == settings.min_relevance)}")
    return 0


def _print_misses(outcomes: Sequence[Outcome], floor: float) -> None:
    misses = [outcome for outcome in outcomes if outcome.missed(floor)]
    print(f"Misses: {len(misses)}")
    for miss in misses:
        kept = [choice.id for choice in miss.kept[floor]]
        print(inert(f"  {shortened(miss.case.query, 200)}"))
        print(inert(f"    needed  {', '.join(miss.case.relevant) or 'no tool'}"))
        print(inert(f"    kept    {', '.join(kept) or 'no tool'}"))
    print()
