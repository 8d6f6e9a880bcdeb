"""`mcp-router log`: the gateways' searches and calls, and totals of them."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from mcp_router.cli.live import log_to_stderr
from mcp_router.cli.settings import server_list_from
from mcp_router.common.errors import InputError
from mcp_router.common.text import as_table, inert, shortened, to_json
from mcp_router.files.activity import Activity, read_activity
from mcp_router.files.catalog import read_tools
from mcp_router.files.snapshots import snapshot_name
from mcp_router.router.client.saved import SavedListing
from mcp_router.servers.config import Config, load

_SOON = timedelta(minutes=10)


def run_log(args: Namespace) -> int:
    """Print the log, oldest first, and then its totals."""
    log_to_stderr(logging.ERROR)
    config = load(server_list_from(args))
    if config.activity_file is None:
        raise InputError(f'{config.file}: keeps no log. Add "activity_log": true to "tool-router"')
    log = list(read_activity(config.activity_file))
    totals = _totals(log, _known_tools(config))
    if args.json:
        lines = [activity.model_dump(mode="json") for activity in log]
        print(to_json({"activity": lines, "totals": totals}, indent=2))
        return 0
    print(*as_table(map(_row, log), align="<<<><") or ["Nothing has been logged yet."], sep="\n")
    print(f"\nCalls that needed no search: {totals['calls_without_search']} of {totals['calls']}")
    print(f"Searches that led to nothing: {totals['fruitless_searches']} of {totals['searches']}")
    unused = totals["never_used"]
    print(f"Tools never used: {len(unused)} of {totals['tools']}")
    for server, count in Counter(tool_id.partition("/")[0] for tool_id in unused).items():
        names = [each.partition("/")[2] for each in unused if each.startswith(f"{server}/")]
        line = shortened(f"{server} ({count}): {', '.join(names)}", 96)
        print(f"  {inert(line)}")
    return 0


def _row(activity: Activity) -> list[str]:
    outcome, about = activity.outcome, ", ".join(activity.tools)
    if activity.kind == "outage":
        outcome, about = activity.server, activity.outcome
    time = f"{activity.at.astimezone():%Y-%m-%d %H:%M:%S}"
    return [time, activity.kind, outcome, f"{activity.ms} ms", about]


def _totals(log: Sequence[Activity], tools: Sequence[str]) -> dict[str, Any]:
    calls = [each for each in log if each.kind == "call" and each.outcome != "refused"]
    called = {tool_id for call in calls for tool_id in call.tools}
    return {
        "calls": len(calls),
        "calls_without_search": len([call for call in calls if not call.searched]),
        "searches": len([each for each in log if each.kind == "search"]),
        "fruitless_searches": _fruitless_searches(log),
        "tools": len(tools),
        "never_used": [tool_id for tool_id in tools if tool_id not in called],
    }


def _fruitless_searches(log: Sequence[Activity]) -> int:
    """How many searches showed no tool that was called soon afterwards."""
    fruitless = 0
    next_call: dict[str, datetime] = {}
    for activity in reversed(log):
        if activity.kind == "call":
            next_call |= dict.fromkeys(activity.tools, activity.at)
        elif activity.kind == "search":
            waits = [next_call[tool] - activity.at for tool in activity.tools if tool in next_call]
            fruitless += not any(wait <= _SOON for wait in waits)
    return fruitless


def _known_tools(config: Config) -> list[str]:
    """The gateway's tools as they were last listed. No server is started."""
    folders = [saved.snapshot_folder(config.file) for saved in config.lists]
    ids = []
    for name, spec in config.servers.items():
        if listing := SavedListing(name, spec, config.file).load():
            tools = [tool.name for tool in listing.tools]
        else:
            files = [folder / snapshot_name(name) for folder in folders if folder]
            saved = list(filter(Path.exists, files))
            tools = [tool.name for tool in read_tools(saved[-1:])]
        ids += [f"{name}/{tool}" for tool in tools if spec.offers(tool)]
    return ids
