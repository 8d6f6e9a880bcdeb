"""The cell's settings, for the commands that select without a host."""

from argparse import Namespace

from mcp_router.cell import manifest
from mcp_router.cell.settings import Settings, read_settings
from mcp_router.hosts.standalone import StandaloneHost


def settings_from(args: Namespace) -> Settings:
    """The config's settings, with `--catalog` in place of its `catalog`."""
    settings = read_settings(StandaloneHost(args.config).read_section(manifest.NAME))
    return settings.model_copy(update={"catalog": tuple(args.catalog or settings.catalog)})
