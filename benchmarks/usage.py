"""What the usage log gains on a repeated query, and what its wrong lines cost the others."""

import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

from mcp_router.core.overrides import with_usage
from mcp_router.core.profile import profiles
from mcp_router.files.usage import Use, read_usage

from sets import judge, load, table

SETS = ("real_mcp", "apps", "metatool", "bfcl_live")
FIGURES = ("top1", "recall5", "served", "abstains")
MOST_LINES = 2_000
SPLITS = 10  # of a small set, where one query is two points
MOST_MISSES = 40  # each is tried on an index of its own


def taught(tools: list[dict], uses: list[Use]) -> Callable[..., list[str]]:
    """The selector of a gateway whose log holds these lines."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "usage.jsonl")
        log.write_text("".join(f"{use.line()}\n" for use in uses), encoding="utf-8")
        learnt = read_usage(log)
    return judge.product(with_usage(profiles(tools), learnt))


def is_first(case: dict, select: Callable[..., list[str]]) -> bool:
    return judge.recall(case, select(case["query"], budget_tokens=10**6)[:1]) > 0


def after_one_use(tools: list[dict], cases: list[dict]) -> str:
    """Of the queries that missed, how many put a needed tool first after one use."""
    select = judge.product(tools)
    misses = [c for c in cases if c["relevant"] and not is_first(c, select)]
    mended = 0
    for case in misses[:MOST_MISSES]:
        mended += is_first(case, taught(tools, [Use.model_validate(case)]))
    return f"{mended} of {len(misses[:MOST_MISSES])}"


def with_wrong_lines(tools: list[dict], cases: list[dict]) -> list[object]:
    """The other queries' figures, without and with a log in which every tenth line is wrong."""
    fitting = [case for case in cases if case["relevant"]]
    lines = MOST_LINES if len(fitting) > MOST_LINES else len(fitting) // 2
    before, after = [], []
    for chance in map(random.Random, range(SPLITS if lines < 100 else 1)):
        uses = [
            Use(query=c["query"], relevant=c["relevant"] if n % 10 else chance.choice(tools)["id"])
            for n, c in enumerate(chance.sample(fitting, lines))
        ]
        logged = {use.query for use in uses}
        others = [case for case in cases if case["query"] not in logged]
        before.append(judge.score(judge.product, tools, others))
        after.append(judge.score(partial(taught, uses=uses), tools, others))
    return [lines, means(before), means(after)]


def means(scores: list[dict[str, float]]) -> str:
    names = [name for name in FIGURES if name in scores[0]]
    return " / ".join(f"{fmean(score[name] for score in scores):.1f}" for name in names)


if __name__ == "__main__":
    rows = [[name, after_one_use(*load(name)), *with_wrong_lines(*load(name))] for name in SETS]
    without = f"other queries without the log: {' / '.join(FIGURES)}"
    print(table(["set", "misses first after one use", "lines", without, "with it"], rows))
