"""What each part of the ranking is worth: the points lost when it alone is turned off."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from statistics import fmean
from unittest.mock import patch

from sets import RANKED, judge, load, table

FIGURES = ("top1", "recall5", "served", "abstains")


def weights(**values: float) -> dict[str, object]:
    return {f"weights.{name}": value for name, value in values.items()}


PARTS = {
    "field weights": weights(NAME=1, SERVER=1, PARAMETERS=1),
    "salience": {"index.Index._salience": lambda self, stem: 1.0},
    "related words": weights(RELATED=0),
    "vocabulary": weights(ALIKE=0, MEANS=0, PHRASE=0, TRANSLATION=0),
    "typos": weights(TYPO=0),
    "values as their kind": weights(KIND=0, LITERAL=1, QUOTED=1),
    "early words count more": weights(FADE=0),
    "steps": {"query._MOST_STEPS": 1},
    "name and opening covered": weights(NAME_COVERED=0, OPENING_COVERED=0),
    "word pairs": weights(WORD_PAIR=0),
    "server named": weights(SERVER_NAMED=0),
    "reading or writing": weights(QUESTION_READS=0, ORDER_READS=0, ORDER_WRITES=0),
    "copies passed over": weights(COPY=1),
}


def figures(without: str | None) -> tuple[list[float], list[float]]:
    """Those of real_mcp, and each one's mean over the sets that have it."""
    with ExitStack() as patches:
        for target, value in PARTS.get(without, {}).items():
            patches.enter_context(patch(f"mcp_router.core.{target}", value))
        scores = {name: judge.score(judge.product, *load(name)) for name in RANKED}
    means = [fmean(s[figure] for s in scores.values() if figure in s) for figure in FIGURES]
    return [scores["real_mcp"][figure] for figure in FIGURES], means


def lost(whole: list[float], without: list[float]) -> str:
    return " / ".join(f"{a - b:+z.1f}" for a, b in zip(whole, without, strict=True))


if __name__ == "__main__":
    # A process for each run, so that no cache carries a part into the run that is without it.
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        whole, *runs = pool.map(figures, [None, *PARTS])
    rows = [[part, *map(lost, whole, run)] for part, run in zip(PARTS, runs, strict=True)]
    print(table([" / ".join(FIGURES), "real_mcp", "mean of the sets"], rows))
