"""The official conformance suite, on a server directly and through the gateway.

    python benchmarks/conformance.py PROGRAM [FLAG...]

PROGRAM is `conformance`, from npm's @modelcontextprotocol/conformance, which needs Node 22.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent


@contextmanager
def serving(*args: object) -> Iterator[str]:
    """The URL of a Python program that takes its port as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *map(str, args), str(port)]) as process:
        try:
            while process.poll() is None and not accepts(port):
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def passed(url: str, folder: str) -> dict[str, bool]:
    command = [sys.argv[1], "server", "--url", url, *sys.argv[2:]]
    report = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8").stdout
    rows = re.findall(r"^\S+ ([\w-]+): (\d+) passed, (\d+) failed", report, re.MULTILINE)
    return {name: passes != "0" and failures == "0" for name, passes, failures in rows}


with tempfile.TemporaryDirectory() as folder, serving(HERE / "conforming.py") as upstream:
    config = Path(folder, "mcp.json")
    config.write_text(json.dumps({"mcpServers": {"s": {"url": upstream}}}))
    gateway = ["-m", "mcp_router", "gateway", "--config", config, "--strategy", "all", "--http"]
    with serving(*gateway) as url:
        direct, through = passed(upstream, folder), passed(url, folder)
print(f"Of {len(direct)} scenarios, {sum(direct.values())} pass directly", end=", ")
print(f"and {sum(through.values())} through the gateway.")
print("Failed directly:", *(name for name, ok in direct.items() if not ok))
print("Lost:", *(name for name, ok in direct.items() if ok and not through[name]))
