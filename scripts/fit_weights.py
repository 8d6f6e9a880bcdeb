"""Fit the weights that decide when to abstain, one at a time.

    python scripts/fit_weights.py --leave-out mcpproxy metatool_multi

It prints the changes, and the figures before and after, and writes nothing. Take a change only if
the sets that were left out do not lose. `vendors` is always left out. The weights that order the
tools are not fitted, since a search of them only finds noise.
"""

import argparse
import math
import sys
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks"))

from mcp_router.core.ranking.weights import Weights

from sets import AIMS, judge, score_sample

STEP = 1.1
LEAST_GAIN = 0.01  # in the logarithm of the loss; less is noise
# The figures that abstaining moves, and how much of each is as hard to come by as a point.
POINT = {"served": 0.7, "abstains": 1.7, "tokens": -12.0}
FITTED = ["full_fit", "full_cover", "by_chance", "familiarity_power", "share_power", "chat_bias"]


def loss(names: list[str], weights: Weights) -> float:
    """Every gain counts, and most where a figure is nearest its aim."""
    total = 0.0
    for name in names:
        found = score_sample(name, weights)
        aims = {figure: aim for figure, aim in AIMS[name].items() if figure in POINT}
        margins = [(found[figure] - aim) / POINT[figure] for figure, aim in aims.items()]
        total += sum(math.exp(-margin / 1.5) + math.exp(-margin / 20) for margin in margins)
    return math.log(total)


def show(weights: Weights, left_out: list[str]) -> None:
    for name in AIMS:
        row = judge.row(name, score_sample(name, weights))
        print(row + "  left out" * (name in left_out), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leave-out", nargs="+", choices=AIMS, default=[], metavar="SET")
    parser.add_argument("--only", nargs="+", choices=FITTED, default=FITTED, metavar="WEIGHT")
    args = parser.parse_args()
    left_out = [name for name in AIMS if name in args.leave_out or name.startswith("vendors")]
    names = [name for name in AIMS if name not in left_out]
    weights = Weights()
    show(weights, left_out)
    least = loss(names, weights)
    with Pool(2) as pool:
        for field in args.only:
            while True:
                values = [round(getattr(weights, field) * by, 2) for by in (STEP, 1 / STEP)]
                trials = [replace(weights, **{field: value}) for value in values]
                losses = pool.starmap(loss, [(names, trial) for trial in trials])
                if min(losses) > least - LEAST_GAIN:
                    break
                least, weights = min(losses), trials[losses.index(min(losses))]
                print(f"{field} = {getattr(weights, field)}", flush=True)
    show(weights, left_out)


if __name__ == "__main__":
    main()
