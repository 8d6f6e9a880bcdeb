"""What each part of the ranking is worth: the points lost when it alone is turned off.

Less is better for `writes`, so there a loss is a rise. Each figure is a mean over the sets that
have it.
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import fmean

from mcp_router.core.ranking.weights import Weights

from sets import KNOWN, PUBLIC, UNKNOWN, judge, score_sample, table

FIGURES = ("top1", "recall5", "served", "writes")
SETS = [*KNOWN, *UNKNOWN, "awkward", *PUBLIC]
PARTS = {
    "examples": {"examples": 1e-9},
    "idf": {"idf_power": 0},
    "related words": {"related": 0},
    "vocabulary": {"alike": 0, "broader": 0, "phrase": 0, "translation": 0},
    "typos": {"typo": 0},
    "further expansions": {"further": 0},
    "values and names count less": {"literal": 1, "quoted": 1, "proper_name": 1},
    "a long request as one subject": {"long_request": 10**6},
    "name covered": {"name_covered": 0},
    "context": {"context": 0},
    "plain name, same noun, server": {"short_name": 0, "same_noun": 0, "server_named": 0},
    "reading or changing": {"unasked_change": 0, "unasked_harm": 0, "unasked_read": 0},
    "reading the thing meant": {"reads_one": 0, "changed_thing": 0},
}


def means(changes: dict[str, float]) -> list[float]:
    scores = [score_sample(name, replace(Weights(), **changes)) for name in SETS]
    return [fmean(each[figure] for each in scores if figure in each) for figure in FIGURES]


def losses(whole: list[float], without: list[float]) -> list[str]:
    return [
        f"{b - a if figure in judge.CEILINGS else a - b:z.1f}"
        for figure, a, b in zip(FIGURES, whole, without, strict=True)
    ]


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        whole, *runs = pool.map(means, [{}, *PARTS.values()])
    rows = [[part, *losses(whole, run)] for part, run in zip(PARTS, runs, strict=True)]
    print(table(["part", *FIGURES], rows))
