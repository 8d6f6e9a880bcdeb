"""Labelled queries: each is a query, and the tools that it needs."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import ConfigDict, Field

from mcp_router.catalog import Catalog, index_of
from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.common.validation import Names, Written, parse
from mcp_router.core.answer import Choice
from mcp_router.core.request import Request
from mcp_router.files.reader import label, read_lines


class Case(Written):
    """A query and the ids of the tools that it needs. `relevant` is empty if no tool fits."""

    model_config = ConfigDict(extra="ignore")

    query: str = Field(max_length=MAX_QUERY_CHARACTERS)
    relevant: Names
    also: dict[str, Names] = Field(default_factory=dict)
    """For a needed id, the ids that would do as well."""
    candidates: Names | None = None
    """If given, the only tools that compete for this query."""
    kind: Any = None
    """A label to group the figures by."""
    history: Any = None
    used: Any = None

    def conversation(self) -> dict[str, Any]:
        """The `history` and `used` arguments for a selection.

        A file may use these keys for something else, so invalid values are ignored with a warning.
        """
        members = {"history": self.history, "used": self.used}
        try:
            parse(Request, {"query": self.query, **members})
        except InputError as error:
            warnings.warn(f"ignored in the queries: {error}", stacklevel=1)
            return {}
        return {name: value for name, value in members.items() if value is not None}

    def recall(self, chosen: Sequence[Choice]) -> float:
        """The share of the needed tools that are among those chosen."""
        ids = {choice.id for choice in chosen}
        return fmean(bool(ids & {needed, *self.also.get(needed, ())}) for needed in self.relevant)


def checked_cases(queries: object, catalog: Catalog) -> list[Case]:
    """The cases in a list of dicts. An id that the catalog lacks is refused."""
    if not isinstance(queries, Iterable) or isinstance(queries, bytes | dict):
        raise InputError(f"queries: should be a path, or a list of dicts (got {quoted(queries)})")
    cases = []
    for number, value in enumerate(queries, 1):
        with located(f"query {number}"):
            cases.append(_with_ids(parse(Case, value), catalog))
    if not cases:
        raise InputError("queries: there are none")
    return cases


def read_cases(path: Path, catalog: Catalog, *, is_log: bool = False) -> list[Case]:
    """Read the cases in a file.

    A case with an unknown tool raises `InputError`, since it would otherwise count as a miss. A
    usage log may name tools that have since been removed, so with `is_log` such a case is left out,
    with a warning.
    """
    ids = index_of(catalog).positions
    cases = []
    for place, value in read_lines(path):
        with located(place):
            case = parse(Case, value)
            cases.append(case if is_log else _with_ids(case, catalog))
    kept = [case for case in cases if all(tool_id in ids for tool_id in case.relevant)]
    if gone := len(cases) - len(kept):
        message = f"left out {gone} of its {len(cases)} queries, whose tools the catalog lacks"
        warnings.warn(f"{label(path)}: {message}", stacklevel=2)
    if not kept:
        raise InputError(f"{label(path)}: has no queries")
    return kept


def _with_ids(case: Case, catalog: Catalog) -> Case:
    """The case with each tool's name, in whichever spelling, replaced by the tool's id."""

    def ids(names: Iterable[str]) -> tuple[str, ...]:
        index = index_of(catalog)
        return tuple(index.tools[index.find(name)].id for name in names)

    relevant = ids(case.relevant)
    by_name = dict(zip(case.relevant, relevant, strict=True))
    also = {by_name.get(name, name): ids(others) for name, others in case.also.items()}
    candidates = None if case.candidates is None else ids(case.candidates)
    return case.model_copy(update={"relevant": relevant, "also": also, "candidates": candidates})
