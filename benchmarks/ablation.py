"""What each part of the ranking is worth: the points lost when it alone is turned off."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import fmean

from mcp_router.core.ranking.weights import Weights

from sets import KNOWN, PUBLIC, UNKNOWN, score_sample, table

FIGURES = ("top1", "recall5", "served")
SETS = [*KNOWN, *UNKNOWN, *PUBLIC]
PARTS = {
    "examples": {"examples": 1e-9},
    "idf": {"idf_power": 0},
    "related words": {"related": 0},
    "vocabulary": {"alike": 0, "broader": 0, "phrase": 0, "translation": 0},
    "typos": {"typo": 0},
    "further expansions": {"further": 0},
    "values as their kind": {"kind": 0, "literal": 1, "quoted": 1},
    "name covered": {"name_covered": 0},
    "context": {"context": 0},
    "plain name, number, server": {"short_name": 0, "number": 0, "server_named": 0},
    "reading or writing": {"question_reads": 0, "order_reads": 0, "order_writes": 0},
}


def means(changes: dict[str, float]) -> list[float]:
    scores = [score_sample(name, replace(Weights(), **changes)) for name in SETS]
    return [fmean(each[figure] for each in scores) for figure in FIGURES]


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        whole, *runs = pool.map(means, [{}, *PARTS.values()])
    lost = [[f"{a - b:z.1f}" for a, b in zip(whole, run, strict=True)] for run in runs]
    print(table(["part", *FIGURES], [[part, *row] for part, row in zip(PARTS, lost, strict=True)]))
