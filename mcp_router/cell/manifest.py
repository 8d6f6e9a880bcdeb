"""The cell's name, version and other constants, read from `cell.toml`."""

import tomllib
from pathlib import Path

# `cell.toml` and the help page are inside the package in a wheel, and beside it in a checkout.
_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE if (_PACKAGE / "cell.toml").exists() else _PACKAGE.parent
_manifest = tomllib.loads((_ROOT / "cell.toml").read_text(encoding="utf-8"))

NAME: str = _manifest["name"]
VERSION: str = _manifest["version"]
DESCRIPTION: str = _manifest["description"]
TOOL: str = _manifest["registers"]["tool"]
COMMAND: str = _manifest["registers"]["command"]
HINT: str = _manifest["registers"]["hint"]
HELP_PAGE: Path = _ROOT / _manifest["registers"]["help"]
