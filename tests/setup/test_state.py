"""Each server is in exactly one place, and no edit of the user's is lost."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from filelock import FileLock, Timeout
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mcp_router.files import locks
from mcp_router.files.reader import read_document
from mcp_router.gateway.setup.file_edit import FileEdit
from mcp_router.gateway.setup.planner import Planner
from mcp_router.servers.config import load

from support import COMMAND, run_here

NAMES = st.sampled_from(["office", "wire", "mail"])
MOVE_ALL = ("--apply", "--move", "*")
COMMANDS = st.sampled_from([MOVE_ALL, ("--apply",), ("--undo",)])


def test_any_sequence_leaves_each_server_in_one_place(machine, monkeypatch):
    async def start_nothing(*_):
        pass

    monkeypatch.setattr(Planner, "_start", start_nothing)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    file, serial = machine.home / ".claude.json", count()

    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            for folder in (".config", ".claude"):
                shutil.rmtree(machine.home / folder, ignore_errors=True)
            self.servers = {"office": {"command": "first"}, "wire": {"command": "second"}}
            self.theme = "dark"
            machine.claude(self.servers)

        def own(self):
            return {name: e for name, e in machine.listed(file).items() if name != "router"}

        def state(self):
            return machine.files(), machine.config.exists() and machine.config.read_bytes()

        @rule()
        def look(self):
            before = self.state()
            run_here("setup")
            assert self.state() == before

        @precondition(lambda self: self.servers)
        @rule(name=NAMES, wish=st.sampled_from([None, "--keep", "--move"]))
        def apply(self, name, wish):
            flags = [wish, name] if wish and name in self.servers else []
            others = self.own().keys() - set(flags)
            machine.run("setup", "--apply", *flags)
            if flags:
                assert (name in self.own()) == (wish == "--keep")
            assert others <= self.own().keys()
            assert self.served().keys().isdisjoint(self.own())

        @rule()
        def undo(self):
            machine.run("setup", "--undo")
            assert machine.listed(file) == self.servers
            assert not machine.config.exists()

        @rule(command=COMMANDS, nth=st.integers(1, 7), fault=st.sampled_from([OSError, SystemExit]))
        def fail_to_write(self, command, nth, fault):
            """The disk is full from some write on, or the program is killed there."""
            before = file.read_bytes()
            with failing_from(nth, fault):
                shown = run_here("setup", *command).stdout
                assert "Left as it is" not in shown or file.read_bytes() == before

        @rule(name=NAMES)
        def write_a_server(self, name):
            self.servers[name] = entry = {"command": f"version-{next(serial)}"}
            machine.edit(file, lambda document: document["mcpServers"].update({name: entry}))

        @rule(name=NAMES)
        def delete_a_server(self, name):
            # Where our config has the name too, taking the user's entry away uncovers that one.
            if name in self.own() and name not in self.recorded():
                del self.servers[name]
                machine.edit(file, lambda document: document["mcpServers"].pop(name))

        @rule()
        def change_the_theme(self):
            self.theme = f"theme-{next(serial)}"
            machine.edit(file, lambda document: document.update(theme=self.theme))

        def recorded(self):
            lists = load(machine.config).lists if machine.config.exists() else []
            return {name for saved in lists for name in saved.servers}

        def served(self):
            if "router" not in machine.listed(file):
                return {}
            specs = load(machine.config, list_file=str(file)).servers
            return {name: {"command": spec.command} for name, spec in specs.items()}

        @invariant()
        def no_server_is_lost(self):
            # The gateway does not read the assistant's file, so until the next apply it also
            # serves a server that the user has written there anew.
            assert self.served() | self.own() == self.servers
            assert read_document(file)["theme"] == self.theme

    # Shrinking would take minutes, and fifteen steps can be read as they are.
    quick = settings(max_examples=20, stateful_step_count=15, phases=[Phase.generate])
    run_state_machine_as_test(Life, settings=quick)


@contextmanager
def failing_from(nth, fault):
    writes = count(1)

    def fsync(_):
        if next(writes) >= nth:
            raise fault(28, "No space left on device")

    with patch.object(os, "fsync", fsync), suppress(SystemExit):
        yield


def test_when_the_disk_fills_it_tells_the_truth_and_a_later_undo_clears_up(machine):
    file = machine.claude({"office": machine.server("fax")})
    machine.write(".claude/settings.json", {"model": "small"})
    before, told = machine.files(), set()
    for nth in range(1, 9):
        with failing_from(nth, OSError):
            is_left = "Left as it is" in run_here("setup", *MOVE_ALL).stdout
        assert is_left == (file.read_bytes() == before[file])
        told.add(is_left)
        machine.run("setup", "--undo")
        assert not machine.config.exists()
        machine.move_all()
        with failing_from(nth, OSError):
            run_here("setup", "--undo")
        machine.run("setup", "--undo")
        assert machine.files() == before
    assert told == {True, False}


@contextmanager
def meanwhile(monkeypatch, action):
    """Do something while setup is starting the first file's servers."""
    plans, actions = Planner.plans, [action]

    async def interrupted(planner):
        while actions:
            actions.pop()()
        return await plans(planner)

    with monkeypatch.context() as patched:
        patched.setattr(Planner, "plans", interrupted)
        yield
    assert not actions


def test_a_slow_look_spoils_nothing_of_an_apply(machine, monkeypatch):
    office = machine.server("fax")
    files = [machine.claude({"office": office})]
    files.append(machine.write(".cursor/mcp.json", {"mcpServers": {"wire": office}}))
    machine.edit(files[1], lambda d: d["mcpServers"].update(off=office | {"disabled": True}))
    applied = {}

    def ours():
        return {file: file.read_bytes() for file in machine.config.parent.rglob("*.json")}

    def apply():
        subprocess.run([*COMMAND, "setup", *MOVE_ALL], check=True, capture_output=True)
        applied.update(ours())

    with meanwhile(monkeypatch, apply):
        machine.run("setup")
    assert ours() == applied
    machine.run("setup", "--undo")
    assert [machine.listed(files[0])["office"], machine.listed(files[1])["wire"]] == [office] * 2


def test_two_applies_at_once_take_turns(machine, monkeypatch):
    office = machine.server("fax")
    files = [machine.claude({"office": office})]
    files.append(machine.write(".cursor/mcp.json", {"mcpServers": {"office": office}}))
    others = []

    def start_another():
        with pytest.raises(Timeout):
            FileLock(machine.config.with_name("setup.lock")).acquire(blocking=False)
        others.append(subprocess.Popen([*COMMAND, "setup", "cursor", *MOVE_ALL]))

    with meanwhile(monkeypatch, start_another):
        machine.move_all("claude-code")
    assert others[0].wait(120) == 0
    assert [list(machine.listed(file)) for file in files] == [["router"]] * 2
    machine.run("setup", "--undo")
    assert [machine.listed(file) for file in files] == [{"office": office}] * 2


def test_a_server_that_is_added_while_setup_runs_is_not_lost(machine, monkeypatch):
    servers = {"office": machine.server("fax"), "wire": machine.server("telex")}
    file = machine.claude({"office": servers["office"]})
    with meanwhile(monkeypatch, lambda: machine.claude(servers)):
        assert "try again" in machine.move_all(status=1)
    assert machine.listed(file) == servers


def test_it_waits_for_a_writer_that_holds_claude_codes_lock(machine, monkeypatch):
    file = machine.claude({"office": machine.server("fax")})
    lock = machine.home / ".claude.json.lock"
    lock.mkdir()
    read_under_the_lock = read_document(file)

    def finish_writing(_):
        machine.write(file, read_under_the_lock | {"theme": "light"})
        lock.rmdir()

    # The writer ends its turn only once setup has found the lock taken.
    monkeypatch.setattr(locks, "time", SimpleNamespace(**vars(time) | {"sleep": finish_writing}))
    machine.move_all()
    assert (read_document(file)["theme"], list(machine.listed(file))) == ("light", ["router"])
    assert not lock.exists()


def test_the_lock_of_a_writer_that_was_killed_is_taken_over(machine):
    file = machine.claude({"office": machine.server("fax")})
    lock = machine.home / ".claude.json.lock"
    lock.mkdir()
    os.utime(lock, (0, 0))
    machine.move_all()
    assert (list(machine.listed(file)), lock.exists()) == (["router"], False)


def test_it_tries_again_after_a_writer_that_takes_no_lock(machine, monkeypatch):
    file = machine.claude({"office": machine.server("fax")})
    save, themes = FileEdit.save, ["light"]

    def overtaken(edit, **options):
        if edit.file == file and themes:
            machine.edit(file, lambda document: document.update(theme=themes.pop()))
        return save(edit, **options)

    monkeypatch.setattr(FileEdit, "save", overtaken)
    machine.move_all()
    assert (read_document(file)["theme"], list(machine.listed(file))) == ("light", ["router"])


@pytest.mark.parametrize(("flags", "left"), [([], "office"), (["--move", "*"], "router")])
def test_a_server_removed_after_an_overwritten_move_does_not_come_back(machine, flags, left):
    servers = {"office": machine.server("fax"), "wire": machine.server("telex")}
    file = machine.claude(servers)
    machine.move_all()
    machine.claude({"office": servers["office"]})
    for _ in range(2):
        machine.run("setup", "--apply", *flags)
        assert list(machine.listed(file)) == [left]
    assert "wire/" not in machine.run("select", "telex")
    if flags:
        assert list(machine.served(machine.listed(file)["router"])) == ["office"]


@pytest.mark.parametrize("then", [["--apply"], MOVE_ALL, ["--undo"]])
def test_the_drafts_of_a_killed_setup_are_removed(machine, then):
    machine.claude({"office": machine.server("fax")})
    machine.move_all()
    written = [path for path in machine.home.rglob("*") if path.is_file()]
    machine.claude({"office": machine.server("fax")})
    for file in written:
        if file.name != "setup.lock":
            file.with_name(f".{file.name}.0123abcd.tmp").write_text("{")
    anothers = machine.write(".notes.0123abcd.tmp", "not ours")
    machine.run("setup", *then)
    assert list(machine.home.rglob("*.tmp")) == [anothers]


@pytest.mark.parametrize("between", [[], ["--apply"], MOVE_ALL, ["--undo"]])
def test_a_file_that_is_stashed_and_brought_back_undoes(machine, between):
    file = machine.claude({"office": machine.server("fax")})
    original = file.read_bytes()
    machine.move_all()
    applied = file.read_bytes()
    file.write_bytes(original)
    machine.run("setup", *between)
    file.write_bytes(applied)
    machine.run("setup", "--undo")
    assert file.read_bytes() == original


def test_an_apply_that_fails_leaves_the_gateway_as_it_was(machine):
    file = machine.claude({"office": machine.server("fax")})
    machine.move_all()
    machine.edit(file, lambda d: d["mcpServers"].update(wire=machine.server("telex")))
    before = machine.config.read_bytes()
    file.chmod(0o444)
    assert "Left as it is" in machine.move_all(status=1)
    assert machine.config.read_bytes() == before


def test_undo_keeps_the_order_that_the_user_has_given_their_rules(machine):
    entry = machine.server("fax")
    servers = {"office": {"type": "local", "command": [entry["command"], *entry["args"]]}}
    rules = {"bash": "deny", "*": "allow"}
    file = machine.write(".config/opencode/opencode.json", {"permission": rules, "mcp": servers})
    machine.move_all()
    assert list(read_document(file)["mcp"]) == ["router"]
    machine.edit(file, lambda d: d.update(permission=dict(reversed(rules.items()))))
    machine.run("setup", "--undo")
    assert list(read_document(file)["permission"]) == ["*", "bash"]
    assert read_document(file)["mcp"] == servers


def test_after_an_edit_a_server_comes_back_in_its_own_words(machine):
    entry = machine.server("fax")
    office = f"""\
  # the one upstairs
  office:
    command: {entry["command"]}  # not the system's
    args: {entry["args"]}
    env:
      PIN: 0123
"""
    file = machine.write(".hermes/config.yaml", f"model: small\nmcp_servers:\n{office}")
    machine.move_all()
    assert list(read_document(file)["mcp_servers"]) == ["router"]
    file.write_text(file.read_text().replace("model: small", "model: large"))
    machine.run("setup", "--undo")
    assert file.read_text() == f"model: large\nmcp_servers:\n{office}"


@pytest.mark.parametrize("first", [[], ["--apply"]])
def test_a_renamed_project_keeps_its_servers(machine, monkeypatch, first):
    original = machine.write("app/.mcp.json", {"mcpServers": {"office": machine.server("fax")}})
    before = original.read_bytes()
    machine.move_all(original)
    renamed = machine.project.rename(machine.home / "renamed")
    monkeypatch.chdir(renamed)
    machine.run("setup", *first)
    entry = machine.listed(renamed / ".mcp.json")["project-router"]
    assert machine.served(entry, renamed) == {"office": {"fax"}}
    machine.run("setup", "--undo")
    assert machine.files() == {renamed / ".mcp.json": before}
    assert not machine.config.exists()


@pytest.mark.parametrize("names", [([], []), (["cursor"], ["windsurf"]), (["windsurf"], [])])
def test_one_file_that_two_assistants_share_undoes(machine, names):
    file = machine.write(".cursor/mcp.json", {"mcpServers": {"office": machine.server("fax")}})
    link = machine.home / ".codeium/windsurf/mcp_config.json"
    link.parent.mkdir(parents=True)
    link.symlink_to(file)
    before = machine.files()
    machine.move_all(*names[0])
    assert machine.served(machine.listed(link)["router"]) == {"office": {"fax"}}
    machine.run("setup", *names[1], "--undo")
    assert (machine.files(), link.is_symlink()) == (before, True)
    assert not machine.config.exists()


def test_run_as_root_it_leaves_the_user_their_files(machine):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    file = machine.claude({"office": machine.server("fax")})
    for path in (machine.home, machine.project, file):
        os.chown(path, 1234, 1234)
    for command in (MOVE_ALL, ["--undo"]):
        machine.run("setup", *command)
        assert [path for path in machine.home.rglob("*") if path.stat().st_uid != 1234] == []
