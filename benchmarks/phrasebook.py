"""The phrasebook under other names, and tools without examples among tools that have them."""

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
    """One catalog of both sets, in which the phrasebook knows the servers of only one."""
    tools = load("apps")[0] + load("strangers")[0]
    rows = [
        [label, *(score(tools, load(name)[1], phrasebook=on)[each] for each in FIGURES)]
        for name, half in (("apps", "known"), ("strangers", "unknown"))
        for label, on in ((f"{half} half, phrasebook off", False), (f"{half} half, on", True))
    ]
    print(table(["queries for the", *FIGURES], rows))


if __name__ == "__main__":
    recognition()
    half_known()
