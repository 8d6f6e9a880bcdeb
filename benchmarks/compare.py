"""Quality and time beside the peers, in one run. It redraws docs/reference/quality.svg."""

import gc
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median

import matplotlib.pyplot as plt

from mcp_router import Catalog, select_tools

import minilm
import peers
from sets import KNOWN, PUBLIC, UNKNOWN, has_phrasebook, judge, load, table

CHART = Path(__file__).resolve().parents[1] / "docs" / "reference" / "quality.svg"
OURS, BLEND = "MCP Router", "with MiniLM"
TIMED = ("real_mcp", "seal_tools")
RUNS = 3
RANKED = ["vendors", *KNOWN, *UNKNOWN, "awkward", "conversations", "workday+chat", *PUBLIC]
OTHERS = ["no_tool+chat", "bfcl_abstain"]
GROUPS = {"known servers": KNOWN, "public sets": PUBLIC}
WITH_REJECTIONS = "the same, with `rejected`"


def ours(tools: list[dict], embed_fn=None, omit_rejected=True, phrasebook=True):
    catalog = Catalog(tools, embed_fn=embed_fn, phrasebook=phrasebook)

    def select(query: str, **settings: float) -> list[str]:
        answer = select_tools(query, catalog, omit_rejected=omit_rejected, **settings)
        return [choice.id for choice in answer.selected]

    return select


def timed(system: str, name: str) -> tuple[float, float]:
    """The time to index and the median time of a query, both in ms. Each query is asked once."""
    tools, cases = load(name)

    def build(tools: list[dict]):
        if system not in peers.LEXICAL:
            return ours(tools, omit_rejected=system == OURS)
        search = peers.LEXICAL[system](tools)
        return lambda query: search(query, 8)

    build(tools[:1])("warm")  # imports and word tables are paid for once a process
    gc.freeze()  # or the collector would walk this script's imports, on whoever allocates most
    start = time.perf_counter()
    select = build(tools)
    select("warm")  # Ratel indexes at its first search
    times = [time.perf_counter() - start]
    for case in cases[:240]:
        start = time.perf_counter()
        select(case["query"])
        times.append(time.perf_counter() - start)
    return 1e3 * times[0], 1e3 * median(times[1:])


def speed() -> None:
    systems = (OURS, WITH_REJECTIONS, *peers.LEXICAL)
    runs = defaultdict(list)
    # A process for each run, so that no cache outlives it; in turns, as a machine's speed drifts.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, _, system in product(TIMED, range(RUNS), systems):
            runs[system, name].append(pool.submit(timed, system, name).result())
    rows = [[system] for system in systems]
    for row, name in product(rows, TIMED):
        indexing, query = map(median, zip(*runs[row[0], name], strict=True))
        row += [f"{query:.2f}", f"{indexing:.0f}"]
    sizes = [len(load(name)[0]) for name in TIMED]
    header = [f"{what}, {size:,} tools" for size in sizes for what in ("query", "index")]
    print(table(["ms", *header], rows), end="\n\n", flush=True)


def systems_for(name: str) -> dict[str, Callable]:
    router = partial(ours, phrasebook=has_phrasebook(name))
    systems = {OURS: router}
    for peer, search in (peers.LEXICAL | {"MiniLM": peers.embedding}).items():
        systems[peer] = peers.budgeted(search, joins_history="chat" not in name)
    return systems | {BLEND: partial(router, embed_fn=minilm.embed)}


def scores_on(name: str) -> dict[str, dict[str, float]]:
    scores = {}
    for system, build in systems_for(name).items():
        scores[system] = judge.score(build, *load(name))
    print(name, scores, file=sys.stderr, flush=True)  # the whole run takes many minutes
    return scores


def quality() -> None:
    scores: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    names = [*RANKED, *OTHERS]
    with ProcessPoolExecutor() as pool:
        for name, by_system in zip(names, pool.map(scores_on, names), strict=True):
            for system, figures in by_system.items():
                scores[system][name] = figures
    for figure in judge.FIGURES:
        rows = [
            [name, *(each[name][figure] for each in scores.values())]
            for name in scores[OURS]
            if figure in scores[OURS][name]
        ]
        for group, names in GROUPS.items() if figure in ("top1", "recall5") else ():
            means = [fmean(each[name][figure] for name in names) for each in scores.values()]
            rows.append([f"mean, {group}", *(f"{mean:.1f}" for mean in means)])
        print(table([figure, *scores], rows), end="\n\n", flush=True)
    draw({system: by_set for system, by_set in scores.items() if system != BLEND})


def searches() -> None:
    """Recall in five when a model has written the searches, some of which name a server."""
    tools, cases = load("searches")
    systems = {OURS: ours}
    for name, peer in peers.LEXICAL.items():
        systems[name] = peers.budgeted(peer, joins_history=False)
    row = ["recall5"]
    for build in systems.values():
        by_server = {None: build(tools)}
        for server in {tool["server"] for tool in tools}:
            by_server[server] = build([tool for tool in tools if tool["server"] == server])
        recalls = []
        for case in cases:
            found = []
            for search in case["searches"]:
                found += by_server[search.get("server")](search["query"], **judge.RANKING)
            recalls.append(judge.recall(case, found))
        row.append(f"{100 * fmean(recalls):.1f}")
    print(table(["a model's searches", *systems], [row]), end="\n\n")


def draw(scores: dict[str, dict[str, dict[str, float]]]) -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure, panels = plt.subplots(1, 2, figsize=(9, 4.6), sharey=True, layout="constrained")
    titles = {"top1": "A needed tool is first (%)", "recall5": "Needed tools in the first five (%)"}
    styles = zip("oDs^v", ("#0b57d0", "#d9730d", "#777777", "#aaaaaa", "#1e8e3e"), strict=True)
    for (system, by_set), (marker, colour) in zip(scores.items(), styles, strict=True):
        for panel, name in zip(panels, titles, strict=True):
            values = [by_set[each][name] for each in RANKED]
            size = 90 if system == OURS else 28
            panel.scatter(values, RANKED, size, colour, marker=marker, label=system, zorder=2)
    for panel, title in zip(panels, titles.values(), strict=True):
        panel.set(title=title, xlim=(10, 101))
        panel.grid(axis="y", color="#e5e5e5")
        panel.spines[["top", "right", "left"]].set_visible(False)
    panels[0].invert_yaxis()
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(scores), frameon=False)
    figure.savefig(CHART, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    parts = {"speed": speed, "quality": quality, "searches": searches}
    for part in sys.argv[1:] or parts:
        parts[part]()
