import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import mcp_router

from support import ROOT

PACKAGE = Path(mcp_router.__file__).parent
LAYERS = [
    "common",
    "schema",
    "core",
    "files",
    "catalog",
    "api",
    "threads",
    "quality",
    "menu",
    "servers",
    "serving",
    "cell",
    "turns",
    "router",
    "adapters",
    "proxy",
    "gateway",
    "cli",
]
MAY_IMPORT = {layer: set(LAYERS[: at + 1]) for at, layer in enumerate(LAYERS)}
MAY_IMPORT["router"] -= {"cell", "serving", "turns"}
MAY_IMPORT["proxy"] -= {"router", "adapters"}
IMPURE = {"asyncio", "datetime", "logging", "os", "random", "secrets", "socket", "time", "urllib"}
CONNECTING = {"httpx2", "mcp", "socket", "subprocess", "urllib"}
HERMES = {"hermes_cli", "tools", "toolsets", "gateway"}  # the host brings them
OPTIONAL = {"opentelemetry"}  # it is used only where the user has installed it


def imports(layer):
    files = [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]
    for file in files:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_folder_is_a_known_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= set(MAY_IMPORT)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_inward(layer):
    inner = {parts[1] for parts in imports(layer) if parts[0] == "mcp_router"}
    assert inner <= MAY_IMPORT[layer]


def test_the_core_has_no_clock_randomness_or_logging():
    assert (
        not {parts[0] for parts in (*imports("common"), *imports("schema"), *imports("core"))}
        & IMPURE
    )


@pytest.mark.parametrize("layer", ["common", "core", "files", "api", "quality", "menu", "turns"])
def test_the_selector_cannot_connect(layer):
    assert not {parts[0] for parts in imports(layer)} & CONNECTING


def test_select_loads_nothing_heavy():
    code = (
        "import sys; from mcp_router.cli import main; main(['select', 'read a file']);"
        "sys.exit(' '.join({'mcp', 'jsonschema', 'tqdm', 'numpy'} & set(sys.modules)) or None)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_no_module_takes_anothers_private_members():
    for file in PACKAGE.rglob("*.py"):
        source = file.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mcp_router"):
                assert not any(alias.name.startswith("_") for alias in node.names), file
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                is_own = ast.unparse(node.value) in ("self", "cls") or f"self.{node.attr}" in source
                assert is_own or node.attr in ("_replace", "_asdict"), f"{file}: {node.attr}"


def test_every_imported_package_is_declared():
    def normal(name):
        return re.sub("[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [
        listed for extra, listed in project["optional-dependencies"].items() if extra != "dev"
    ]
    declared = {normal(each) for listed in (project["dependencies"], *extras) for each in listed}
    imported = {parts[0] for layer in LAYERS for parts in imports(layer)}
    providers = packages_distributions()
    for module in imported - sys.stdlib_module_names - HERMES - OPTIONAL - {"mcp_router"}:
        assert declared & set(map(normal, providers.get(module, [module]))), module
