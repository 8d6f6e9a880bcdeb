"""Search mcp_router/core/weights.py for better values, a weight at a time.

    python scripts/fit_weights.py metatool bfcl_live        fit on these sets

It prints the changes, and the figures of every set before and after. Take a change only if the
sets that were left out of the fit gain too. Nothing is written.
"""

import argparse
import math
import sys
from functools import cache
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks"))

from mcp_router.core import weights

from sets import FLOORS, judge, load

STEP = 1.2
LEAST_GAIN = 0.01  # in the logarithm of the loss; less is noise
# How many points of a figure are as hard to come by as one of `served`.
POINT = {"top1": 1.0, "recall5": 1.0, "served": 0.7, "abstains": 1.7, "tokens": -12.0}
# Its 4,076 tools would take most of the time, and it is far above its floors.
STRIDE = {"seal_tools": 25}


@cache
def sample(name: str) -> tuple[list[dict], list[dict]]:
    tools, cases = load(name)
    return tools, cases[:: STRIDE.get(name, 1)]


def figures(name: str, values: dict[str, float]) -> dict[str, float]:
    vars(weights).update(values)
    return judge.score(judge.product, *sample(name))


def loss(names: list[str], values: dict[str, float]) -> float:
    """Every gain counts, and most where a figure is nearest its floor."""
    total = 0.0
    for name in names:
        found = figures(name, values)
        margins = [
            (found[figure] - floor) / POINT[figure] for figure, floor in FLOORS[name].items()
        ]
        total += sum(math.exp(-margin / 1.5) + math.exp(-margin / 20) for margin in margins)
    return math.log(total)


def show(values: dict[str, float]) -> None:
    for name in FLOORS:
        print(judge.row(name, figures(name, values)), flush=True)


def main() -> None:
    values = {name: value for name, value in vars(weights).items() if name.isupper()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=FLOORS)
    parser.add_argument("--only", nargs="+", choices=values, default=list(values), metavar="WEIGHT")
    args = parser.parse_args()
    show(values)
    least = loss(args.sets, values)
    with Pool(2) as pool:
        for name in args.only:
            while True:
                trials = [values | {name: round(values[name] * by, 2)} for by in (STEP, 1 / STEP)]
                losses = pool.starmap(loss, [(args.sets, trial) for trial in trials])
                if min(losses) > least - LEAST_GAIN:
                    break
                least, values = min(losses), trials[losses.index(min(losses))]
                print(f"{name} = {values[name]}", flush=True)
    show(values)


if __name__ == "__main__":
    main()
