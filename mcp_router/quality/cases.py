"""Labelled queries from a JSON Lines file."""

import warnings
from itertools import chain
from pathlib import Path

from mcp_router.api import Catalog, selector_of
from mcp_router.common.errors import InputError, did_you_mean, located, quoted
from mcp_router.common.validation import parse
from mcp_router.files.reader import label, read_lines
from mcp_router.quality.evaluation import Case


def read_cases(path: Path, catalog: Catalog, *, is_log: bool = False) -> list[Case]:
    """Read the cases. An id that the catalog lacks is refused: it would pass for a miss.

    A usage log outlives its tools, so there such a case is left out, with a warning.
    """
    ids = selector_of(catalog).positions
    cases = []
    for place, value in read_lines(path):
        with located(place):
            case = parse(Case, value)
            for tool_id in chain(case.relevant, case.candidates or (), *case.also.values()):
                if tool_id not in ids and not is_log:
                    guess = did_you_mean(tool_id, ids)
                    raise InputError(f"the catalog has no tool {quoted(tool_id)}.{guess}")
        cases.append(case)
    kept = [case for case in cases if all(tool_id in ids for tool_id in case.relevant)]
    if gone := len(cases) - len(kept):
        message = f"left out {gone} of its {len(cases)} queries, whose tools the catalog lacks"
        warnings.warn(f"{label(path)}: {message}", stacklevel=2)
    if not kept:
        raise InputError(f"{label(path)}: has no queries")
    return kept
