"""The labelled sets, and scoring any selector on them with the shared judge's own code."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import profiles
from mcp_router.core.ranking.weights import Weights
from mcp_router.core.request import Request
from mcp_router.core.select import select

SHARED = Path(os.environ.get("MCP_ROUTER_SHARED", Path(__file__).resolve().parents[2] / "shared"))
if not (SHARED / "judge.py").exists():
    sys.exit(f"The labelled sets are not at {SHARED}. Set MCP_ROUTER_SHARED to their folder.")

_spec = importlib.util.spec_from_file_location("judge", SHARED / "judge.py")
judge = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(judge)

AIMS: dict[str, dict[str, float]] = {}
"""For each set, its floors, or its targets where it has those."""
for _file in ("floors.json", "targets.json"):
    for _name, _figures in json.loads((SHARED / _file).read_text("utf-8")).items():
        AIMS[_name] = AIMS.get(_name, {}) | _figures
KNOWN = ["real_mcp", "apps"]
UNKNOWN = ["strangers+bare"]
PUBLIC = ["mcpproxy", "metatool", "metatool_multi", "bfcl_live", "seal_tools", "restbench"]
STRIDES = {
    "seal_tools": 10,
    "metatool": 3,
    "bfcl_abstain": 3,
    "bfcl_live": 2,
    "bfcl_live+chat": 2,
}


def load(name: str) -> tuple[list[dict], list[dict]]:
    """A set's tools and queries, with what `+examples` and `+chat` add."""
    return judge.load(SHARED / "data" / "sets" / name)


def has_phrasebook(name: str) -> bool:
    return "bare" not in name.split("+")


def score(tools: list[dict], cases: list[dict], weights=None, **options) -> dict[str, float]:
    """The judge's figures for our selector, under any weights."""

    def system(tools: list[dict]):
        index = CatalogIndex(profiles(tools), weights=weights or Weights(), **options)

        def kept_ids(query: str, **members) -> list[str]:
            verdict = select(Request(query=query, omit_rejected=True, **members), index)
            return [kept.tool.id for kept in verdict.filling.kept]

        return kept_ids

    return judge.score(system, tools, cases)


def score_sample(name: str, weights: Weights) -> dict[str, float]:
    """The same for a set by name, with fewer queries if it would take most of a run's time."""
    tools, cases = load(name)
    return score(tools, cases[:: STRIDES.get(name, 1)], weights, phrasebook=has_phrasebook(name))


def table(header: list[str], rows: list[list[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
