"""Labelled queries from a JSON Lines file."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from mcp_router.catalog import Catalog, index_of
from mcp_router.common.errors import InputError, located
from mcp_router.common.validation import parse
from mcp_router.files.reader import label, read_lines
from mcp_router.quality.evaluation import Case


def read_cases(path: Path, catalog: Catalog, *, is_log: bool = False) -> list[Case]:
    """Read the cases. An id that the catalog lacks is refused: it would pass for a miss.

    A usage log outlives its tools, so there such a case is left out, with a warning.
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
    """The case with an id for each tool, in whichever spelling it was named."""

    def ids(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(index_of(catalog).tools[index_of(catalog).find(name)].id for name in names)

    relevant = ids(case.relevant)
    by_name = dict(zip(case.relevant, relevant, strict=True))
    also = {by_name.get(name, name): ids(others) for name, others in case.also.items()}
    candidates = None if case.candidates is None else ids(case.candidates)
    return case.model_copy(update={"relevant": relevant, "also": also, "candidates": candidates})
