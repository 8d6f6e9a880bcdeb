"""The labelled sets, and scoring any selector on them with the shared judge's own code."""

import importlib.util
import json
import os
import sys
from pathlib import Path

SHARED = Path(os.environ.get("MCP_ROUTER_SHARED", Path(__file__).resolve().parents[2] / "shared"))
if not (SHARED / "judge.py").exists():
    sys.exit(f"The labelled sets are not at {SHARED}. Set MCP_ROUTER_SHARED to their folder.")

_spec = importlib.util.spec_from_file_location("judge", SHARED / "judge.py")
judge = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(judge)

FLOORS: dict[str, dict[str, float]] = json.loads((SHARED / "floors.json").read_text("utf-8"))
# The other set gives each query a catalog of its own, of a few tools.
RANKED = [name for name in FLOORS if "top1" in FLOORS[name]]


def load(name: str) -> tuple[list[dict], list[dict]]:
    return judge.load(SHARED / "data" / "sets" / name)


def table(header: list[str], rows: list[list[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
