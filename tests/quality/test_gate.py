"""A floor under the ranking that needs no outside data.

The catalog and its queries are model-written and model-labelled, and no weight is fitted to them.
"""

from pathlib import Path

import pytest

from mcp_router import Catalog
from mcp_router.quality.cases import read_cases
from mcp_router.quality.evaluation import figures, try_case

HERE = Path(__file__).parent
FLOORS = {"top1": 80, "recall5": 95, "served": 80, "abstains": 90}
MOST_TOOLS_KEPT = 2.5  # on average


@pytest.fixture(scope="module")
def found():
    catalog = Catalog.load(HERE / "town.json")
    cases = read_cases(HERE / "town.jsonl", catalog)
    return figures([try_case(case, catalog, [0.15], {}) for case in cases], 0.15)


@pytest.mark.parametrize("figure", FLOORS)
def test_a_figure_holds_its_floor(found, figure):
    assert found[figure] >= FLOORS[figure]


def test_the_answers_stay_short(found):
    assert found["tokens"] <= 80 * MOST_TOOLS_KEPT
