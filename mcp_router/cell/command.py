"""The `/mcp-router` command."""

from mcp_router.catalog import Catalog, index_of
from mcp_router.cell import manifest
from mcp_router.cell.catalogs import configured_catalog, described
from mcp_router.cell.report import report
from mcp_router.common.text import inert, to_json
from mcp_router.common.validation import parse
from mcp_router.core.request import Request
from mcp_router.core.select import select
from mcp_router.files.settings import LoadedSettings


def run_command(settings: LoadedSettings, catalog: Catalog | None, query: str) -> str:
    """The reply to `/mcp-router QUERY`: a report of the tools that are selected for the query.

    An empty query gets an overview with the settings in force, and `help` gets the help page.
    """
    if query.strip().lower() in ("help", "--help", "-h"):
        return manifest.HELP_PAGE.read_text(encoding="utf-8").rstrip()
    if catalog is None:
        catalog = configured_catalog(settings)
    source = described(settings, catalog)
    if not query.strip():
        return _overview(settings, source)
    request = parse(Request, settings.preferences() | {"query": query})
    return report(select(request, index_of(catalog), may_shorten=True), source)


def _overview(settings: LoadedSettings, source: str) -> str:
    in_force = [f"  {name:16} {to_json(value)}" for name, value in settings.preferences().items()]
    return "\n".join(
        [
            f"{manifest.NAME} {manifest.VERSION}",
            manifest.DESCRIPTION,
            "",
            f"Agents call {manifest.TOOL}. To see what it would pick, type a query:",
            f"  /{manifest.COMMAND} read a local file, then search GitHub issues",
            f"/{manifest.COMMAND} help gives the manual.",
            "",
            "Settings in force",
            *in_force,
            f"  {'catalog':16} {inert(source)}",
        ]
    )
