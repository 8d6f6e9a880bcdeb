"""Use an install with no extras, as a user would. Run it outside the checkout."""

import json
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import mcp_router

COMMAND = Path(sys.executable).with_name("mcp-router")
PACKAGE = Path(mcp_router.__file__).parent


def run(*args: str, typed: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *args], input=typed, capture_output=True, encoding="utf-8")


installed = sorted(distribution.name for distribution in distributions())
assert len(installed) <= int(sys.argv[1]), installed
assert PACKAGE.is_relative_to(sys.prefix), PACKAGE
for name in (
    "cell.toml",
    "py.typed",
    "plugin/skills/mcp-router/SKILL.md",
    "core/phrasebook/servers/git.txt",
    "core/language/data/intent.tsv",
    "core/language/data/related.bin",
    "core/language/data/vocabulary.toml",
):
    assert (PACKAGE / name).is_file(), name

answer = json.loads(run("select", "look up a ticket", "--json").stdout)
assert answer["selected"][0]["matched"]["ticket"] == "issues", answer
assert run("help").stdout.startswith("# mcp-router")
replies = run("shell", typed="/cells\n/mcp-router run the tests\n/help mcp-router\n").stdout
assert all(text in replies for text in ("running", "1. shell", "# mcp-router")), replies
refusal = run("serve")
assert refusal.returncode == 2, refusal
assert '".[mcp]"' in refusal.stderr, refusal
refusal = run("proxy", "--upstream", "http://127.0.0.1:1/v1")
assert refusal.returncode == 2, refusal
assert '".[proxy]"' in refusal.stderr, refusal
