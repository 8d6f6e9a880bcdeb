"""`mcp-router snapshot`: each server's tools, saved as a catalog for the cell."""

import logging
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from mcp_router.cli.live import log_to_stderr, run_to_the_end
from mcp_router.cli.parser import given
from mcp_router.cli.settings import server_list_from
from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.common.text import inert
from mcp_router.core.profile import ToolProfile, profiles
from mcp_router.files.reader import read_document
from mcp_router.files.snapshots import save_snapshot, snapshot_name
from mcp_router.files.storage import make_folder
from mcp_router.router import MultiSessionClient, ServerStatus
from mcp_router.router.client import pool_of
from mcp_router.router.client.listing import as_json
from mcp_router.servers.lists import lists_servers

_SOME_FAILED = 1


def run_snapshot(args: Namespace) -> int:
    """Save the tools of every server that answers, and print a row for each server."""
    log_to_stderr(logging.WARNING)
    config = server_list_from(args)
    client = MultiSessionClient.from_config(config, lazy=False, **given(args, ["start_timeout"]))
    make_folder(args.out)
    files = {args.out / snapshot_name(name) for name in client.servers}
    for file in sorted(files):
        if lists_servers(_document_in(file)):
            raise InputError(
                f"{file}: is a server list, which a snapshot would replace; change --out"
            )
    servers = run_to_the_end(_list_all(client), clean_up=pool_of(client).stop)
    rows = {name: _save(args.out, name, server) for name, server in servers.items()}
    for file in sorted({*args.out.glob("*.json")} - files):
        if isinstance(value_at(_document_in(file), ["tools"]), list):
            rows.setdefault(
                file.stem, _no_tools(f"no longer in the list; to forget it, delete {file}")
            )
    width = max(len(inert(name)) for name in ["server", *rows])
    print(f"{'server':{width}}  tools   tokens  state")
    for name, row in rows.items():
        print(f"{inert(name):{width}}  {inert(row)}")
    return 0 if all(server.state == "ready" for server in servers.values()) else _SOME_FAILED


def listed_tools(config: Path) -> list[ToolProfile]:
    """Start the servers of a config, and return their tools."""
    log_to_stderr(logging.WARNING)
    client = MultiSessionClient.from_config(config, lazy=False)
    tools = []
    servers = run_to_the_end(_list_all(client), clean_up=pool_of(client).stop)
    for name, server in servers.items():
        tools += profiles(tool | {"server": name} for tool in as_json(server.tools))
    return tools


async def _list_all(client: MultiSessionClient) -> dict[str, ServerStatus]:
    async with client:
        await pool_of(client).wait_for_start(patience=math.inf)
        return client.servers


def _save(folder: Path, name: str, server: ServerStatus) -> str:
    if server.state != "ready":
        return _no_tools(f"unavailable, any earlier file is kept: {server.error}")
    tools = as_json(server.tools)
    cost = sum(tool.tokens for tool in profiles(tools))
    return f"{len(tools):5}  {cost:7}  saved to {save_snapshot(folder, name, tools)}"


def _no_tools(state: str) -> str:
    return f"{'-':>5}  {'-':>7}  {state}"


def _document_in(file: Path) -> Any:
    try:
        return read_document(file)
    except InputError:
        return None
