"""`mcp-router proxy`."""

import gc
import logging
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from mcp_router.cli.live import endpoint_from, log_to_stderr, log_to_stdout, run_to_the_end
from mcp_router.cli.parser import UPSTREAM_KEY_VARIABLE
from mcp_router.common.errors import InputError, located, needs_extra
from mcp_router.files.config import Section, read_config, section_of
from mcp_router.files.settings import SECTION, read_settings
from mcp_router.servers.options import RouterSection, read_options
from mcp_router.turns.selector import Selector

with needs_extra("proxy"):
    from mcp_router.proxy import savings
    from mcp_router.proxy.app import Proxy
    from mcp_router.proxy.routing import Router
    from mcp_router.proxy.upstream import BASE_PATH, Upstream

_MOST_SHOWN = 64  # with a client's own tools, this stays under the 128 that OpenAI takes
# A request parses into thousands of objects, none in a cycle. By default, the collector would walk
# them again and again, and every few requests the whole index too.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run_proxy(args: Namespace) -> int:
    """Serve until a signal comes, and then print the totals."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    log_to_stderr(logging.INFO)
    log_to_stdout(savings.logger)
    router = Router(_selector(args.config))
    endpoint = endpoint_from(args.http)
    assert endpoint is not None
    key = os.environ.get(UPSTREAM_KEY_VARIABLE, "").strip()
    with located("--upstream"):
        upstream = Upstream(args.upstream, key, endpoint.token)
    saved = savings.Savings()

    async def serve() -> None:
        savings.logger.info("Set your client's base URL to %s%s", endpoint.url, BASE_PATH)
        savings.logger.info("Requests go on to %s", upstream.name)
        await endpoint.serve(Proxy(upstream, router, saved))

    async def print_totals() -> None:
        savings.logger.info("%s", saved.totals())

    run_to_the_end(serve(), clean_up=print_totals)
    return 0


def _selector(config: Path | None) -> Selector:
    """A selector with the config's pins, overrides, aliases, taught examples and exclusions."""
    section, routing = Section(), RouterSection()
    if config:
        document = read_config(config)
        section, routing = section_of(document, config, SECTION), read_options(document, config)
    if routing.groups or routing.active_groups is not None:
        raise InputError(
            f"{config}: has groups, which the proxy cannot apply. Give it its own file"
        )
    settings = read_settings(section)
    overrides: dict[str, Any] = {}
    for key, override in settings.overrides.items():
        overrides[key] = override.model_dump(exclude_defaults=True)
    overrides |= {pattern: {"enabled": False} for pattern in routing.exclude_tools}
    options = {
        "max_tools": settings.max_tools,
        "max_shown": max(_MOST_SHOWN, settings.max_tools),
        "pinned": settings.pinned + routing.pinned,
        "aliases": settings.aliases,
        "overrides": overrides,
    }
    if "min_relevance" in settings.model_fields_set:  # a conversation has its own default
        options["min_relevance"] = settings.min_relevance
    return Selector(options, settings.taught, phrasebook=settings.phrasebook)
