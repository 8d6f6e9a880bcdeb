"""How cost grows with the catalog and with awkward input, and how long the command takes."""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from mcp_router import Catalog, select_tools

from sets import load, table

SIZES = (400, 4_000, 40_000)
QUERIES = 100
STARTS = 40
ONE_MODEL = "import pydantic\nclass Model(pydantic.BaseModel):\n    name: str"


def ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def catalogs() -> None:
    tools, cases = load("seal_tools")
    select_tools("warm", tools[:1])
    rows = []
    for size in SIZES:
        copies = [tool | {"id": str(n)} for n, tool in enumerate(islice(cycle(tools), size))]
        tracemalloc.start()
        catalog = Catalog(copies)
        megabytes = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        query = median(
            ms(partial(select_tools, case["query"], catalog, omit_rejected=True))
            for case in cases[:QUERIES]
        )
        del catalog
        indexing = ms(partial(Catalog, copies))
        rows.append([f"{size:,}", f"{indexing:,.0f}", f"{megabytes:.0f}", f"{query:.1f}"])
    print(table(["tools", "index, ms", "index, MB", "query, ms"], rows), end="\n\n")


def awkward() -> None:
    catalog = Catalog(load("real_mcp")[0])
    words = " ".join(tool.description for tool in catalog) * 20

    def query(text: str) -> Callable[[int], object]:
        return lambda tenths: select_tools(text[: 3_200 * tenths], catalog)

    def tool(fields: Callable[[int], dict]) -> Callable[[int], object]:
        return lambda tenths: select_tools("read a file", Catalog([{"id": "a", **fields(tenths)}]))

    def recursive(tenths: int) -> dict:
        members = {f"p{n}": {"$ref": "#"} for n in range(5_000 * tenths)}
        return {"inputSchema": {"properties": members}}

    inputs = {
        "a query of 32,000 characters of prose": query(words),
        "the same, as one word": query("aB" * 16_000),
        "the same, as 2,000 steps": query("read file, then " * 2_000),
        "the same, of open quotes": query("“a 'b " * 6_000),
        "a description of 1 MB": tool(lambda n: {"description": words[: 100_000 * n]}),
        "the same, as one word ": tool(lambda n: {"description": "aB" * 50_000 * n}),
        "a schema of 50,000 recursive `$ref`s": tool(recursive),
    }
    rows = [
        [
            name,
            *(f"{median(ms(partial(work, tenths)) for _ in range(3)):.0f}" for tenths in (1, 10)),
        ]
        for name, work in inputs.items()
    ]
    print(table(["ms", "a tenth of it", "all of it"], rows), end="\n\n")


def start_up() -> None:
    commands = {
        "`mcp-router select` on the demo": [
            Path(sys.executable).with_name("mcp-router"),
            *("select", "read a local file, then search GitHub issues"),
        ],
        "Python defining one pydantic model": [sys.executable, "-c", ONE_MODEL],
    }
    runs = [
        [ms(partial(subprocess.check_output, command)) for command in commands.values()]
        for _ in range(STARTS)
    ]
    medians = (f"{median(times):.0f}" for times in zip(*runs, strict=True))
    print(table(["whole process", "ms"], [*zip(commands, medians, strict=True)]))


if __name__ == "__main__":
    catalogs()
    awkward()
    start_up()
