"""The upgrade from each release of version 0.1, which is run from Git's history."""

import io
import os
import re
import subprocess
import zipfile

import httpx2
import pytest

from mcp_router.files.reader import read_document

from authority import guarded_server
from live import text
from support import COMMAND, ROOT, output_of

FIRST, SECOND = "0b70e46", "406a94c"  # only the second had hooks, `teach` and the activity log
DATE = {"type": "command", "command": "date"}
OWN_HOOK = {"hooks": [DATE]}


class Release:
    """An old program, on the scratch machine and with this environment's packages."""

    def __init__(self, commit, source, machine):
        self.has_hooks = commit == SECOND
        self._folder = machine.project
        # Without a PATH it finds no assistant to ask, and no browser.
        self._environment = {"HOME": str(machine.home), "PYTHONPATH": str(source), "PATH": ""}

    def run(self, *args):
        return output_of([*COMMAND, *map(str, args)], self._folder, self._environment)

    def log_in(self, server, file):
        command = [*COMMAND, "login", server, "--config", str(file)]
        environment = self._environment | {"PYTHONUNBUFFERED": "1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=self._folder, env=environment, **pipes) as login:
            for line in login.stdout:
                if url := re.search(r"http://127\.0\.0\.1:\d+/authorize\S+", line):
                    httpx2.get(url[0], follow_redirects=True)
        assert login.returncode == 0


@pytest.fixture(scope="module", params=[FIRST, SECOND])
def checkout(request, tmp_path_factory):
    paths = ["mcp_router", "cell.toml", "help", "plugin"]
    command = ["git", "archive", "--format=zip", "-0", request.param, *paths]
    try:
        archive = subprocess.check_output(command, cwd=ROOT)
    except (OSError, subprocess.CalledProcessError):
        if os.environ.get("MCP_ROUTER_FULL_TESTS"):
            raise
        pytest.skip("needs Git's history")
    folder = tmp_path_factory.mktemp("release")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return request.param, folder


@pytest.fixture
def old(checkout, machine):
    return Release(*checkout, machine)


@pytest.fixture
def lists(machine):
    """Three assistants' files and a project's shared one, with the user's own hooks."""
    fax, telex = machine.server("fax"), machine.server("telex")
    codex = machine.write_list("codex", office=fax)
    machine.write(codex, f"# mine\n{codex.read_text()}")
    machine.write(".claude/settings.json", {"hooks": {"UserPromptSubmit": [OWN_HOOK]}})
    return {
        "claude": machine.claude({"office": fax, "mail": telex}, app={"wire": telex}),
        "codex": codex,
        "gemini": machine.write_list("gemini", office=fax),
        "shared": machine.write("app/.mcp.json", {"mcpServers": {"radio": telex}}),
    }


def without_skill(files):
    return {file: data for file, data in files.items() if file.name != "SKILL.md"}


def test_the_gateway_serves_nothing_until_apply_puts_every_server_back(machine, old, lists):
    before = machine.files()
    old.run("setup", *lists.values(), "--apply")
    applied = machine.files()
    assert any(b"mcp_suggest_tools" in data for data in applied.values()) == old.has_hooks
    assert ("grace" in lists["codex"].read_text()) == old.has_hooks
    for file in lists.values():
        [entry] = machine.listed(file).values()
        with machine.gateway(entry) as gateway:
            refused = gateway.execute("radio__telex" if file == lists["shared"] else "office__fax")
            assert refused.is_error
            for told in (gateway.instructions, gateway.search("fax"), text(refused)):
                assert "`mcp-router setup --apply`" in told
    assert "`mcp-router setup --apply`" in machine.run("status", status=1)
    assert "goes back" in machine.run("setup")
    assert machine.files() == applied

    machine.run("setup", "--apply")
    assert without_skill(machine.files()) == before
    assert "wire/telex" in machine.run("select", "telex")
    assert "Nothing is wrong" in machine.run("status")


def test_undo_straight_after_the_upgrade(machine, old, lists):
    before = machine.files()
    old.run("setup", *lists.values(), "--apply")
    if old.has_hooks:  # a draft from a setup that was killed while it took the hooks out
        machine.write(".claude/.settings.json.0123abcd.tmp", "{")
    machine.run("setup", "--undo")
    assert (machine.files(), machine.config.exists()) == (before, False)


def test_a_server_that_is_named_stays_behind_and_nothing_of_the_users_is_lost(machine, old, lists):
    claude, codex = lists["claude"], lists["codex"]
    settings = machine.home / ".claude/settings.json"
    with guarded_server() as authority:
        notes = {"type": "http", "url": authority.url}
        machine.edit(claude, lambda document: document["mcpServers"].update(notes=notes))
        old.log_in("notes", claude)
        old.run("setup", *lists.values(), "--apply")
        assert list(machine.listed(claude)) == ["router"]
        if old.has_hooks:
            old.run("teach", "--example", "count the sheep", "mail/telex")
            old.run("call", "mail/telex")
        machine.edit(machine.config, lambda d: d["tool-router"].update(exclude_tools=["blurt"]))
        machine.write(machine.config, f"// mine\n{machine.config.read_text()}")
        # The user has put a hook of their own into the last group, which may be ours.
        machine.edit(settings, lambda d: d["hooks"]["UserPromptSubmit"][-1]["hooks"].append(DATE))

        machine.run("setup", "--apply", "--move", "office", "--move", "notes")
        served = machine.served(machine.listed(claude)["router"])
    assert served == {"office": {"fax"}, "notes": {"granted"}}
    assert machine.listed(claude).keys() == {"mail", "router"}
    assert list(machine.listed(claude, machine.project)) == ["wire"]
    assert list(machine.listed(lists["shared"])) == ["radio"]
    assert machine.served(machine.listed(codex)["router"]) == {"office": {"fax"}}
    assert not re.search("grace|required", codex.read_text())
    assert "# mine" in codex.read_text()
    assert "// mine" in machine.config.read_text()
    assert not any(b"mcp_tool" in data for data in machine.files().values())
    if old.has_hooks:
        assert read_document(settings) == {"hooks": {"UserPromptSubmit": [OWN_HOOK, OWN_HOOK]}}
        assert "mail/telex" in machine.run("select", "count the sheep")
        assert "mail/telex" in machine.run("log")


def test_the_users_own_server_called_router_is_not_taken_for_the_gateway(machine, old):
    own = machine.server("reboot") | {"required": True}
    file = machine.write_list("codex", router=own, office=machine.server("fax"))
    old.run("setup", "--apply")
    machine.run("setup", "--apply", "--move", "office")
    assert machine.listed(file)["router"] == own
    assert "required" not in machine.listed(file)["router-2"]


def test_select_works_after_only_a_look(machine, old, lists):
    before = machine.files()
    old.run("setup")
    assert machine.config.with_name("seen.json").exists() == old.has_hooks
    assert "wire/telex" in machine.run("select", "telex")
    machine.run("setup", "--apply")
    assert "wire/telex" in machine.run("select", "telex")
    assert not machine.config.with_name("seen.json").exists()
    assert without_skill(machine.files()) == before
