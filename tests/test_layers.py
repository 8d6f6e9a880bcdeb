import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mcp_router

PACKAGE = Path(mcp_router.__file__).parent
LAYERS = [
    "common",
    "core",
    "files",
    "api",
    "quality",
    "cell",
    "router",
    "adapters",
    "setup",
    "hosts",
    "cli",
]
MAY_IMPORT = {layer: set(LAYERS[: at + 1]) for at, layer in enumerate(LAYERS)}
MAY_IMPORT["router"].remove("cell")
IMPURE = {"asyncio", "datetime", "logging", "os", "random", "secrets", "socket", "time", "urllib"}
CONNECTING = {"httpx2", "mcp", "socket", "subprocess", "urllib"}


def imports(layer):
    files = [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert files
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
    assert not {parts[0] for parts in imports("core")} & IMPURE


@pytest.mark.parametrize("layer", ["core", "files", "cell"])
def test_the_selector_and_the_cell_cannot_connect(layer):
    assert not {parts[0] for parts in imports(layer)} & CONNECTING


def test_select_loads_nothing_heavy():
    code = (
        "import sys; from mcp_router.cli import main; main(['select', 'read a file']);"
        "sys.exit(' '.join({'mcp', 'jsonschema', 'tqdm', 'numpy'} & set(sys.modules)) or None)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
