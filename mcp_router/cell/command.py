"""The `/mcp-router` command."""

from mcp_router.api import Catalog, select_tools
from mcp_router.cell import demo, manifest
from mcp_router.cell.report import catalog_line, report
from mcp_router.cell.settings import Settings
from mcp_router.common.text import inert, to_json


def run_command(settings: Settings, catalog: Catalog | None, query: str) -> str:
    """Select for the query, or without one say what the cell does."""
    if catalog is None:
        catalog = demo.demo_catalog()
    source = catalog_line(settings.catalog, catalog)
    if not query.strip():
        return _overview(settings, source)
    answer = select_tools(query, catalog, **settings.preferences())
    return report(query, source, answer, settings.budget_tokens)


def _overview(settings: Settings, source: str) -> str:
    in_force = [f"  {name:16} {to_json(value)}" for name, value in settings.preferences().items()]
    return "\n".join(
        [
            f"{manifest.NAME} {manifest.VERSION}",
            manifest.DESCRIPTION,
            "",
            f"Agents call {manifest.TOOL}. To see what it would pick, type a query:",
            f"  /{manifest.COMMAND} read a local file, then search GitHub issues",
            "",
            "Settings in force",
            *in_force,
            f"  {'catalog':16} {inert(source)}",
        ]
    )
