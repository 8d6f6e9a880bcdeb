"""What a command takes from its config: the cell's settings, or the server list."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from mcp_router.cell import manifest
from mcp_router.cell.standalone import StandaloneHost
from mcp_router.common.errors import InputError, unknown_name
from mcp_router.core.profile import ToolProfile
from mcp_router.files.config import LISTS_SECTION, read_config
from mcp_router.files.settings import LoadedSettings, read_settings


def settings_from(args: Namespace) -> LoadedSettings:
    """The config's settings, with `--catalog` in place of its `catalog`.

    Raises:
        InputError: The config lists servers, and there is no catalog of their tools. Falling back
            to the demo catalog would give an answer that seems to be about those servers.
    """
    settings = read_settings(StandaloneHost(args.config).read_section(manifest.NAME))
    catalog = tuple(args.catalog or settings.catalog)
    if args.config and not catalog:
        _refuse_a_server_list(args.config)
    return settings.model_copy(update={"catalog": catalog})


def server_list_from(args: Namespace) -> Path:
    """The file that lists the servers, for a command that cannot do without one."""
    if args.config is None:
        raise InputError(
            "there is no server list: run `mcp-router setup --apply`, or give --config"
        )
    return Path(args.config)


def of_servers(tools: Sequence[ToolProfile], servers: Sequence[str]) -> list[ToolProfile]:
    """The tools of the named servers, or all the tools if `servers` is empty."""
    known = sorted({tool.server for tool in tools})
    for server in servers:
        if server not in known:
            raise InputError(f"among the servers, {unknown_name(server, known)}")
    return [tool for tool in tools if not servers or tool.server in servers]


def _refuse_a_server_list(config: Path) -> None:
    from mcp_router.servers.lists import lists_servers  # imported late, for a faster start

    document = read_config(config)
    if LISTS_SECTION in document:
        raise InputError(
            f"{config}: has no tools saved for this project. Add a server to your assistant and "
            "run `mcp-router setup --apply` again, or give --catalog"
        )
    if lists_servers(document):
        raise InputError(
            f"{config}: lists servers, but names no catalog of their tools. Run `mcp-router "
            "setup --apply`, or save them with `mcp-router snapshot` and give --catalog"
        )
