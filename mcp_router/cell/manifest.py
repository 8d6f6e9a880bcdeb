"""`cell.toml`, and the help page that it names."""

import tomllib
from pathlib import Path

# A wheel has them inside the package, and a checkout beside it.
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
