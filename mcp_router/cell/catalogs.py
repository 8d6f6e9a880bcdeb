"""Loading the catalog that the settings name, or a demo catalog if they name none."""

import warnings
from collections.abc import Iterable
from os.path import abspath, commonpath
from pathlib import Path

from mcp_router.catalog import Catalog
from mcp_router.common.text import counted
from mcp_router.core.overrides import with_usage
from mcp_router.core.profile import Definition, ToolProfile, profiles
from mcp_router.files.catalog import read_tools
from mcp_router.files.settings import LoadedSettings
from mcp_router.files.usage import read_usage

_SOURCES_NAMED = 2

DEMO_TOOLS = (
    {
        "id": "filesystem_read",
        "description": "Read local files and list folders.",
        "tags": "files, read",
        "permissions": "read_files",
        "tokens": 80,
        "fallback_id": "docs_search",
    },
    {
        "id": "filesystem_write",
        "description": "Write, edit or delete local files.",
        "tags": "files, write",
        "permissions": "write_files",
        "tokens": 90,
    },
    {
        "id": "github_search",
        "description": "Search GitHub issues, pull requests and code.",
        "tags": "issues",
        "permissions": "read_github",
        "tokens": 120,
    },
    {
        "id": "browser",
        "description": "Open a web page or URL, click, fill forms and take screenshots.",
        "tags": "web",
        "permissions": "network",
        "tokens": 300,
    },
    {
        "id": "docs_search",
        "description": "Search the documentation of libraries and APIs.",
        "tokens": 100,
    },
    {
        "id": "memory_select",
        "description": "Recall facts, notes and decisions from earlier conversations.",
        "tokens": 60,
    },
    {
        "id": "shell",
        "description": "Run a terminal command, a script or the tests.",
        "permissions": "execute",
        "tokens": 150,
    },
)
"""The catalog that a person can try the command on before configuring their own."""


def prepared(tools: Iterable[Definition], settings: LoadedSettings) -> list[ToolProfile]:
    """The tools under the user's overrides, with the queries of the usage log as examples."""
    changed, _ = settings.applied_to(profiles(tools))
    return _with_usage(changed, settings)


def configured_catalog(settings: LoadedSettings, *, learn: bool = True) -> Catalog:
    """The tools of the `catalog` setting. Without `learn`, the usage log is left out."""
    if not settings.catalog:
        return Catalog(prepared(DEMO_TOOLS, settings), phrasebook=settings.phrasebook)
    tools, idle_overrides = settings.applied_to(read_tools(settings.catalog))
    for warning in idle_overrides:
        warnings.warn(warning, stacklevel=2)
    if learn:
        tools = _with_usage(tools, settings)
    return Catalog(tools, phrasebook=settings.phrasebook)


def _with_usage(tools: list[ToolProfile], settings: LoadedSettings) -> list[ToolProfile]:
    return with_usage(tools, read_usage(Path(settings.usage_log))) if settings.usage_log else tools


def described(settings: LoadedSettings, catalog: Catalog) -> str:
    """Where the configured catalog is from, and its size."""
    size = f"({counted(len(catalog), 'tool')})"
    if not settings.catalog:
        return f"the demo catalog {size}; `mcp-router setup --apply` saves your own"
    sources = ["standard input" if path == "-" else path for path in settings.catalog]
    if len(sources) > _SOURCES_NAMED:
        folder = commonpath(map(abspath, settings.catalog))
        sources = [f"{len(sources)} paths in {folder}"]
    return f"{', '.join(sources)} {size}"
