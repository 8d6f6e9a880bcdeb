"""What a command takes from its config: the cell's settings, or the server list."""

from argparse import Namespace
from pathlib import Path

from mcp_router.cell import manifest
from mcp_router.cell.settings import Settings, read_settings
from mcp_router.common.errors import InputError
from mcp_router.hosts.standalone import StandaloneHost


def settings_from(args: Namespace) -> Settings:
    """The config's settings, with `--catalog` in place of its `catalog`."""
    settings = read_settings(StandaloneHost(args.config).read_section(manifest.NAME))
    return settings.model_copy(update={"catalog": tuple(args.catalog or settings.catalog)})


def server_list_from(args: Namespace) -> Path:
    """The file that lists the servers, for a command that cannot do without one."""
    if args.config is None:
        raise InputError("there is no server list: run `mcp-router setup`, or give --config FILE")
    return Path(args.config)
