"""Labelled queries from a JSON Lines file."""

from itertools import chain
from pathlib import Path

from mcp_router.api import Catalog
from mcp_router.common.errors import InputError, did_you_mean, located, quoted
from mcp_router.common.validation import parse
from mcp_router.files.reader import label, read_lines
from mcp_router.quality.evaluation import Case


def read_cases(path: Path, catalog: Catalog) -> list[Case]:
    """Read the cases. An id that the catalog lacks is refused: it would pass for a miss."""
    ids = {tool.id for tool in catalog}
    cases = []
    for place, value in read_lines(path):
        with located(place):
            case = parse(Case, value)
            for tool_id in chain(case.relevant, case.candidates or (), *case.also.values()):
                if tool_id not in ids:
                    guess = did_you_mean(tool_id, ids)
                    raise InputError(f"the catalog has no tool {quoted(tool_id)}.{guess}")
        cases.append(case)
    if not cases:
        raise InputError(f"{label(path)}: has no queries")
    return cases
