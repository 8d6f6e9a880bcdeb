"""The phrasebook under other names, and tools without examples among tools that have them."""

from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import profiles

from sets import KNOWN, load, score, table

FIGURES = ("top1", "recall5", "served")


def renamed(tools: list[dict]) -> list[dict]:
    servers = sorted({tool["server"] for tool in tools})
    return [tool | {"server": f"s{servers.index(tool['server'])}"} for tool in tools]


NAMINGS = {
    "as they are": lambda tools: tools,
    "every server renamed": renamed,
    "no server named": lambda tools: [tool | {"server": ""} for tool in tools],
    "as `mcp__s1__name`": lambda tools: [
        tool | {"server": "", "name": f"mcp__{tool['server']}__{tool['name']}"}
        for tool in renamed(tools)
    ],
}


def recognition() -> None:
    sets = [load(name) for name in KNOWN]
    rows = [
        [naming, *(score(change(tools), cases)["recall5"] for tools, cases in sets)]
        for naming, change in NAMINGS.items()
    ]
    off = [score(tools, cases, phrasebook=False)["recall5"] for tools, cases in sets]
    print(table(["recall5", *KNOWN], [*rows, ["phrasebook off", *off]]), end="\n\n")


def half_known() -> None:
    """The vendors set, where the phrasebook knows some servers and lacks their neighbours."""
    tools, cases = load("vendors")
    known = CatalogIndex(profiles(tools)).products
    halves: dict[str, list[dict]] = {"known": [], "unknown": []}
    for case in cases:
        halves["known" if case["relevant"][0] in known else "unknown"].append(case)
    rows = []
    for half, its_cases in halves.items():
        for state in ("off", "on"):
            found = score(tools, its_cases, phrasebook=state == "on")
            label = f"{len(its_cases):,} for {half} tools, phrasebook {state}"
            rows.append([label, *(found[figure] for figure in FIGURES)])
    print(table(["queries", *FIGURES], rows))


if __name__ == "__main__":
    recognition()
    half_known()
