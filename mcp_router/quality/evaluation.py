"""Scoring the selector on labelled queries."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from os.path import expanduser
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from mcp_router.api import as_catalog, select_tools
from mcp_router.catalog import Catalog, Tools, index_of
from mcp_router.common.validation import parse
from mcp_router.core.answer import Choice
from mcp_router.core.request import Request
from mcp_router.quality.cases import Case, checked_cases, read_cases

_FLOORS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
_RANKING_ALONE = {"max_tools": 5, "budget_tokens": sys.maxsize, "min_relevance": 0.0, "pinned": ()}


def evaluate(
    queries: str | PathLike[str] | Iterable[Mapping[str, Any]],
    tools: Catalog | Tools,
    **members: Any,
) -> dict[str, Any]:
    """Score a catalog on labelled queries, as `mcp-router eval` does.

    Args:
        queries: The path of a JSON Lines file, or its lines as dicts. Each has a `query`, and the
            `relevant` tools that it needs. An empty list says that it needs none.
        tools: As for `select_tools`. A `Catalog` keeps its `embed_fn` and its overrides.
        **members: Any other arguments of `select_tools`, such as `chat=True`.

    Returns:
        What `mcp-router eval --json` prints. `figures` has `top1`, `recall5`, `served` and
        `abstains` as percentages, and the mean `tokens`. `by_kind` and `by_min_relevance` break
        those down, and `misses` and `wrong_first` list the queries that went wrong.

    Raises:
        InputError: A query, a tool or an argument is not valid, or a query names an unknown tool.

    >>> queries = [{"query": "open a ticket", "relevant": ["create_issue"]}]
    >>> evaluate(queries, [{"name": "create_issue"}, {"name": "send_email"}])["figures"]["top1"]
    100.0
    """
    catalog = as_catalog(tools)
    if isinstance(queries, str | PathLike):
        cases = read_cases(Path(expanduser(queries)), catalog)
    else:
        cases = checked_cases(queries, catalog)
    return score(cases, catalog, members)


def score(cases: Iterable[Case], catalog: Catalog, members: Mapping[str, Any]) -> dict[str, Any]:
    """`evaluate`, for cases that have been read."""
    floor = parse(Request, {**members, "query": ""}).min_relevance
    floors = sorted({*_FLOORS, floor})
    outcomes = [try_case(case, catalog, floors, members) for case in cases]
    return {"queries": len(outcomes), "tools": len(catalog)} | results(outcomes, floor)


class Outcome(NamedTuple):
    """The tools that were selected for one case."""

    case: Case
    first_five: Sequence[Choice]
    kept: Mapping[float, Sequence[Choice]]
    """The tools that were kept under each `min_relevance`."""

    @property
    def is_misled(self) -> bool:
        """Whether a tool that is not needed came first."""
        return bool(self.case.relevant) and not self.case.recall(self.first_five[:1])

    def missed(self, floor: float) -> bool:
        """Whether a needed tool was not kept, or a tool was kept where none is needed."""
        kept = self.kept[floor]
        return self.case.recall(kept) < 1 if self.case.relevant else bool(kept)


def try_case(
    case: Case, catalog: Catalog, floors: Sequence[float], preferences: Mapping[str, Any]
) -> Outcome:
    """Select for one case at each `min_relevance` in `floors`, and once for the top five.

    The top five measure the ranking alone: they ignore the budget, the floor and pinned tools.
    """
    if case.candidates is not None:
        # These tools already have any phrasebook examples, from the full catalog.
        tools = [catalog[tool_id] for tool_id in case.candidates]
        catalog = Catalog(tools, embed_fn=index_of(catalog).embedder, phrasebook=False)
    context = case.conversation()

    def select(**changes: Any) -> Sequence[Choice]:
        members = {**preferences, **context, **changes, "omit_rejected": True}
        return select_tools(case.query, catalog, **members).selected

    kept = {floor: select(min_relevance=floor) for floor in floors}
    return Outcome(case, select(**_RANKING_ALONE), kept)


def figures(outcomes: Sequence[Outcome], floor: float) -> dict[str, float]:
    """The mean figures at one floor. All but `tokens` are percentages.

    A figure to which no case contributes is left out.
    """
    samples: dict[str, list[float]] = defaultdict(list)
    for case, first_five, kept in outcomes:
        if case.relevant:
            samples["top1"].append(100 * (case.recall(first_five[:1]) > 0))
            samples["recall5"].append(100 * case.recall(first_five))
            samples["served"].append(100 * case.recall(kept[floor]))
            samples["tokens"].append(sum(choice.tokens for choice in kept[floor]))
        else:
            samples["abstains"].append(100 * (not kept[floor]))
    order = ("top1", "recall5", "served", "abstains", "tokens")
    return {name: round(fmean(samples[name]), 1) for name in order if name in samples}


def results(outcomes: Sequence[Outcome], floor: float) -> dict[str, Any]:
    """The figures overall, by kind and by floor, and the queries that went wrong."""

    def mistake(outcome: Outcome, name: str, got: Sequence[Choice]) -> dict[str, Any]:
        case = outcome.case
        return {"query": case.query, "needed": case.relevant, name: [each.id for each in got]}

    by_kind = defaultdict(list)
    for outcome in outcomes:
        if outcome.case.kind is not None:
            by_kind[str(outcome.case.kind)].append(outcome)
    misses = [outcome for outcome in outcomes if outcome.missed(floor)]
    misled = [outcome for outcome in outcomes if outcome.is_misled]
    return {
        "figures": figures(outcomes, floor),
        "by_kind": {kind: figures(by_kind[kind], floor) for kind in sorted(by_kind)},
        "by_min_relevance": {each: figures(outcomes, each) for each in outcomes[0].kept},
        "misses": [mistake(outcome, "kept", outcome.kept[floor]) for outcome in misses],
        "wrong_first": [mistake(outcome, "first", outcome.first_five[:1]) for outcome in misled],
    }
