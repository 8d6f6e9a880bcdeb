"""Catalogs and helpers that several test modules use."""

import io
import json
import logging
import math
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import strategies as st

from mcp_router.cli import main

ROOT = Path(__file__).resolve().parents[1]
NODE = ROOT / "tests" / "node"
COMMAND = [sys.executable, "-m", "mcp_router"]

# CI installs them, so there a missing one must fail rather than skip.
needs_node = pytest.mark.skipif(
    not (NODE / "node_modules").exists() and not os.environ.get("MCP_ROUTER_FULL_TESTS"),
    reason="needs `npm install --no-package-lock` in tests/node",
)

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=6,
)


def tool(name, description="", server="", **fields):
    return {"name": name, "description": description, "server": server, **fields}


FILES_AND_GIT = [
    tool("read_file", "Read the contents of a file.", "files"),
    tool("write_file", "Write text to a file, replacing what it holds.", "files"),
    tool("create_directory", "Create a new directory.", "files"),
    tool("list_directory", "List the entries of a directory.", "files"),
    tool("delete_file", "Delete a file.", "files"),
    tool("commit", "Record the staged changes as a commit.", "git"),
    tool("create_branch", "Create a branch.", "git"),
    tool("get_branch", "Get one branch and its head.", "git"),
    tool("diff", "Show the changes between two commits.", "git"),
]
OFFICE = [
    *FILES_AND_GIT,
    tool("create_issue", "Create an issue.", "tracker"),
    tool("get_issue", "Get an issue.", "tracker"),
    tool("create_pull_request", "Create a pull request.", "forge"),
    tool("get_repository", "Get a repository.", "forge"),
    tool("post_message", "Post a message to a channel.", "chat"),
    tool("send_email", "Send an email.", "mail"),
    tool("create_event", "Create a calendar event.", "calendar"),
    tool("fetch_url", "Fetch a URL.", "web"),
    tool("get_forecast", "Get the weather forecast for a city.", "weather"),
    tool("list_pods", "List the pods of a Kubernetes cluster.", "cluster"),
]


def ids(answer):
    return [choice.id for choice in answer.selected]


def causes(answer):
    return {rejection.id: rejection.reason for rejection in answer.rejected}


def run(*args, stdin="", **environment):
    """Run the command as a user does."""
    return subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        timeout=120,
    )


def run_here(*args, stdin=""):
    """As `run`, but in this process. Its warnings and its log are not in `stderr`."""
    out, err, ours = io.StringIO(), io.StringIO(), logging.getLogger("mcp_router")
    level = ours.level
    with (
        patch.object(sys, "stdin", io.StringIO(stdin)),
        patch.object(logging.getLogger(), "handlers", []),  # a command sets logging up for itself
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        status = main(list(map(str, args)))
    ours.setLevel(level)
    return subprocess.CompletedProcess(args, status, out.getvalue(), err.getvalue())


def with_npm_client(args, *calls):
    """The results of `calls`, made on `mcp-router ARGS` by the TypeScript SDK's client."""
    command = ["node", NODE / "client.mjs", json.dumps(calls), *COMMAND, *args]
    return json.loads(subprocess.check_output(command, timeout=120))


def parts_of(why):
    """An explanation's score, as the manual says to compute it."""
    return sum(word.points for word in why.words) * math.prod(why.factors.values()) + why.bonus


def output_of(command, folder, environment):
    """What a program prints, which must succeed. It gets no variable but those given."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
