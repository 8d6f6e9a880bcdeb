"""Scoring the selector on labelled queries."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from pydantic import ConfigDict, Field

from mcp_router.api import select_tools
from mcp_router.catalog import Catalog
from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.common.validation import Names, Written, parse
from mcp_router.core.answer import Choice
from mcp_router.core.request import Request

_RANKING_ALONE = {"max_tools": 5, "budget_tokens": sys.maxsize, "min_relevance": 0.0, "pinned": ()}


class Case(Written):
    """A query and the ids that it needs, which are none when no tool fits."""

    model_config = ConfigDict(extra="ignore")

    query: str = Field(max_length=MAX_QUERY_CHARACTERS)
    relevant: Names
    also: dict[str, Names] = Field(default_factory=dict)
    """For a needed id, the ids that would do as well."""
    candidates: Names | None = None
    """This query's whole catalog."""
    kind: Any = None
    """A label to group the figures by."""
    history: Any = None
    used: Any = None

    def conversation(self) -> dict[str, Any]:
        """Its `history` and `used`, unless the file has other things under those names."""
        members = {"history": self.history, "used": self.used}
        try:
            parse(Request, {"query": self.query, **members})
        except InputError as error:
            warnings.warn(f"ignored in the queries: {error}", stacklevel=1)
            return {}
        return members

    def recall(self, chosen: Sequence[Choice]) -> float:
        ids = {choice.id for choice in chosen}
        return fmean(bool(ids & {needed, *self.also.get(needed, ())}) for needed in self.relevant)


class Outcome(NamedTuple):
    case: Case
    first_five: Sequence[Choice]
    kept: Mapping[float, Sequence[Choice]]
    """By floor."""

    @property
    def is_misled(self) -> bool:
        """Whether a tool that is not needed came first."""
        return bool(self.case.relevant) and not self.case.recall(self.first_five[:1])

    def missed(self, floor: float) -> bool:
        kept = self.kept[floor]
        return self.case.recall(kept) < 1 if self.case.relevant else bool(kept)


def try_case(
    case: Case, catalog: Catalog, floors: Sequence[float], preferences: Mapping[str, Any]
) -> Outcome:
    if case.candidates is not None:
        # They have the phrasebook's examples already, if they are to have them.
        catalog = Catalog((catalog[tool_id] for tool_id in case.candidates), phrasebook=False)
    context = case.conversation()

    def select(**changes: Any) -> Sequence[Choice]:
        members = {**preferences, **context, **changes, "omit_rejected": True}
        return select_tools(case.query, catalog, **members).selected

    kept = {floor: select(min_relevance=floor) for floor in floors}
    return Outcome(case, select(**_RANKING_ALONE), kept)


def figures(outcomes: Sequence[Outcome], floor: float) -> dict[str, float]:
    """Percentages, but for `tokens`. A figure that no case bears on is left out."""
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
    """The figures, whole, by kind and by floor, and the queries that went wrong."""

    def mistake(outcome: Outcome, name: str, got: Sequence[Choice]) -> dict[str, Any]:
        case = outcome.case
        return {"query": case.query, "needed": case.relevant, name: [each.id for each in got]}

    by_kind = defaultdict(list)
    for outcome in outcomes:
        if outcome.case.kind is not None:
            by_kind[str(outcome.case.kind)].append(outcome)
    return {
        "figures": figures(outcomes, floor),
        "by_kind": {kind: figures(by_kind[kind], floor) for kind in sorted(by_kind)},
        "by_min_relevance": {each: figures(outcomes, each) for each in outcomes[0].kept},
        "misses": [mistake(o, "kept", o.kept[floor]) for o in outcomes if o.missed(floor)],
        "wrong_first": [mistake(o, "first", o.first_five[:1]) for o in outcomes if o.is_misled],
    }
