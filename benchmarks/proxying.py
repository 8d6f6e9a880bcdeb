"""What the proxy's benchmarks share: starting servers, and the shared judge of the proxy."""

import importlib
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple

import httpx2
import psutil

from sets import SHARED

sys.path.append(str(SHARED))
judge_proxy = importlib.import_module("judge_proxy")

KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM will not start without one
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def megabytes(self) -> float:
        """Its resident memory, with that of its children."""
        family = [self.process, *self.process.children(recursive=True)]
        return sum(each.memory_info().rss for each in family) / 1e6


@contextmanager
def started(*command: object, **environment: str) -> Iterator[Server]:
    """A server on loopback, once it answers. A free port is added to the command."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/v1"
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [*map(str, command), str(port)],
            env={"PATH": os.environ["PATH"], "HOME": home, **environment},
            stdout=log,
            stderr=log,
        )
        try:
            while not _answers(url):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read()}")
                time.sleep(0.1)
            yield Server(url, psutil.Process(process.pid))
        finally:
            process.terminate()
            process.wait()


def proxy(upstream: str) -> AbstractContextManager[Server]:
    return started(sys.executable, "-m", "mcp_router", "proxy", "--upstream", upstream, "--http")


def load_average() -> str:
    return f"Load average: {psutil.getloadavg()[0]:.1f}, on {psutil.cpu_count()} cores."


def _answers(url: str) -> bool:
    with suppress(httpx2.TransportError):
        response = httpx2.get(f"{url}/models", headers=HEADERS, trust_env=False)
        return response.status_code != 503  # llama.cpp says so while it loads its model
    return False
