"""The official conformance suite, on a server directly and through the gateway.

    python benchmarks/conformance.py PROGRAM [URL]

PROGRAM is `conformance`, from npm's @modelcontextprotocol/conformance, which needs Node 22. It is
given `--requirements 2026-07-28` if it has that flag, and only the scenarios that it scores are
counted. URL is a running server to use in place of `conforming.py`.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
REVISION = "2026-07-28"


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


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, encoding="utf-8").stdout


def faults(program: str, url: str) -> dict[str, list[str]]:
    """Each scored scenario, and why it failed. One in which no check passed has failed too."""
    flags = []
    if "--requirements" in output_of(program, "server", "--help"):
        flags = ["--requirements", REVISION]
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        report = output_of(program, "server", "--url", url, "--output-dir", folder, *flags)
        summary, _, unscored = report.partition("Not scored for")
        for name, passes in re.findall(r"^\S+ ([\w-]+): (\d+) passed", summary, re.MULTILINE):
            if f" {name} (" not in unscored:
                [file] = Path(folder).glob(f"server-{name}-????-??-??T*/checks.json")
                found[name] = failures_in(file)
                if passes == "0" and not found[name]:
                    found[name] = ["no check passed"]
    assert found, f"The suite reported no scenario: {report}"
    return found


def failures_in(file: Path) -> list[str]:
    failures = []
    for check in json.loads(file.read_bytes()):
        if check["status"] == "FAILURE":
            failures.append(check.get("errorMessage") or check["id"])
    return failures


def main(program: str, upstream: str = "") -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(XDG_CONFIG_HOME=folder, APPDATA=folder)
        upstream = upstream or stack.enter_context(serving(HERE / "conforming.py"))
        config = Path(folder, "mcp.json")
        config.write_text(json.dumps({"mcpServers": {"s": {"url": upstream}}}))
        gateway = ["-m", "mcp_router", "gateway", "--config", config, "--strategy", "all", "--http"]
        url = stack.enter_context(serving(*gateway))
        direct, through = faults(program, upstream), faults(program, url)
    passes = [list(run.values()).count([]) for run in (direct, through)]
    print(f"Of {len(direct)} scenarios, {passes[0]} pass directly", end=", ")
    print(f"and {passes[1]} through the gateway.")
    for name in direct:
        if direct[name]:
            print(f"Failed directly: {name}:", "; ".join(direct[name]))
        elif through[name]:
            print(f"Lost: {name}:", "; ".join(through[name]))


if __name__ == "__main__":
    main(*sys.argv[1:])
