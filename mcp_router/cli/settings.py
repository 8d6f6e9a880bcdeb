"""What a command takes from its config: the cell's settings, or the server list."""

from argparse import Namespace
from pathlib import Path

from mcp_router.cell import manifest
from mcp_router.common.errors import InputError
from mcp_router.files import saved_lists
from mcp_router.files.dialects import lists_servers
from mcp_router.files.reader import read_document
from mcp_router.files.settings import Settings, read_settings
from mcp_router.hosts.standalone import StandaloneHost


def settings_from(args: Namespace) -> Settings:
    """The config's settings, with `--catalog` in place of its `catalog`.

    Raises:
        InputError: The config lists servers, and there is no catalog of their tools. An answer
            from the demo would pass for one about them.
    """
    settings = read_settings(StandaloneHost(args.config).read_section(manifest.NAME))
    catalog = tuple(args.catalog or settings.catalog)
    if args.config and not catalog:
        _refuse_a_server_list(args.config)
    return settings.model_copy(update={"catalog": catalog})


def server_list_from(args: Namespace) -> Path:
    """The file that lists the servers, for a command that cannot do without one."""
    if args.config is None:
        raise InputError("there is no server list: run `mcp-router setup`, or give --config FILE")
    return Path(args.config)


def _refuse_a_server_list(config: Path) -> None:
    document = read_document(config)
    if document.get(saved_lists.SECTION):
        raise InputError(
            f"{config}: has no tools saved for this project. Add a server to your assistant and "
            "run `mcp-router setup` again, or give --catalog"
        )
    if lists_servers(document):
        raise InputError(
            f"{config}: lists servers, but names no catalog of their tools. Run `mcp-router "
            "setup`, or save them with `mcp-router snapshot` and give --catalog"
        )
