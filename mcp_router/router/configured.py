"""The gateway's router, from its config file and its flags."""

import logging
from pathlib import Path
from typing import Any

from mcp_router.common.errors import quoted
from mcp_router.common.validation import parse
from mcp_router.files.config import section_of
from mcp_router.files.reader import read_document
from mcp_router.files.settings import SECTION, read_settings
from mcp_router.router.client import MultiSessionClient
from mcp_router.router.config.options import Routing, read_options
from mcp_router.router.search import PREFERENCES
from mcp_router.router.tool_router import ToolRouter

logger = logging.getLogger("mcp_router.router")

_SEARCH_SETTINGS = (*PREFERENCES, "overrides", "phrasebook", "usage_log")


def configured_router(client: MultiSessionClient, config: Path, **flags: Any) -> ToolRouter:
    """Build a router from the `tool-router` and `mcp-router` sections of a file.

    Args:
        client: The servers.
        config: The file.
        **flags: Options of `tool-router`, which win over the file's. `exclude_tools` and `pinned`
            are restrictions, so they add to the file's.

    Raises:
        InputError: The file or a flag cannot be used.
    """
    document = read_document(config)
    written = read_options(document, config)
    settings = read_settings(section_of(document, config, SECTION))
    typed = parse(Routing, flags)
    options = {name: getattr(typed if name in flags else written, name) for name in dict(typed)}
    for name in ("exclude_tools", "pinned"):
        options[name] = (*getattr(written, name), *getattr(typed, name))
    if not typed.active_groups:  # an empty flag would mean every group
        options["active_groups"] = written.active_groups
    elif written.active_groups:
        for group in sorted({*typed.active_groups} - {*written.active_groups}):
            logger.warning("--active-groups opens %s, which the file keeps shut", quoted(group))
    return ToolRouter(
        client, **options, **{name: getattr(settings, name) for name in _SEARCH_SETTINGS}
    )
