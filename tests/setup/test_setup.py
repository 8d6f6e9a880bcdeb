"""`mcp-router setup` on files that the tests write, with servers that really run."""

import json
import os
import re
import shlex
import stat
import sys
import threading
import webbrowser
from pathlib import Path

import httpx2
import pytest

from mcp_router.common.json_values import value_at
from mcp_router.files.reader import read_document
from mcp_router.gateway.setup.file_edit import FileEdit
from mcp_router.gateway.setup.syntax import nested, syntax_of
from mcp_router.servers.saved_lists import saved_lists

from authority import guarded_server
from live import UNRULY, unruly

FAX, TELEX = unruly("+fax"), unruly("+telex")
WORDS = [sys.executable, str(UNRULY), "+fax"]


def test_plain_setup_writes_nothing_and_gives_one_piece_of_advice(machine):
    machine.claude({"office": FAX}, app={"wire": TELEX})
    before = machine.files()
    shown = machine.run("setup")
    assert machine.files() == before
    assert not machine.config.parent.exists()
    assert re.search(r"server tools tokens state phrasebook place office \d+ \d+ ready", shown)
    assert shown.count("Advice:") == 1
    assert "Advice: leave things as they are" in shown


@pytest.mark.parametrize(
    ("assistant", "tools", "advice"),
    [
        ("codex", 10, "has its own tool search"),
        ("gemini", 1, "little to gain"),
        ("gemini", 10, "--move NAME"),
        ("opencode", 10, "moves nothing"),
    ],
)
def test_the_advice_follows_the_assistant_and_the_cost(machine, assistant, tools, advice):
    wordy = [{"name": f"tool_{n}", "description": "Does a thing. " * 100} for n in range(tools)]
    machine.write_list(assistant, office=machine.server(*wordy))
    assert advice in machine.run("setup").partition("Advice:")[2]


def test_plain_apply_saves_a_catalog_and_adds_only_the_skill(machine):
    machine.claude({"office": machine.server("fax")}, app={"wire": machine.server("telex")})
    machine.write(".claude/settings.json", {"permissions": {"deny": ["mcp__office__fax"]}})
    machine.write_list("codex", mail=machine.server("stamp"))
    machine.write_list("gemini", farm=machine.server("zorp"))
    before = machine.files()
    machine.run("setup", "--apply")
    after = machine.files()
    assert b" select " in after.pop(machine.home / ".claude/skills/mcp-router/SKILL.md")
    assert after == before
    config = read_document(machine.config)
    assert config["tool-router"] == {"lazy": True, "read_only_executor": True, "activity_log": True}
    assert config["mcp-router"] == {"detail": "signature"}
    assert not any(saved.servers for saved in saved_lists(config))

    def best(query):
        return json.loads(machine.run("select", "--json", query))["selected"][0]["id"]

    assert list(map(best, ["fax", "telex", "stamp"])) == ["office/fax", "wire/telex", "mail/stamp"]
    machine.run("teach", "--example", "count the sheep", "zorp")
    assert best("count the sheep") == "farm/zorp"
    machine.run("setup", "--undo")
    assert machine.files() == before


@pytest.mark.parametrize(
    ("flags", "staying"),
    [
        ("--move git", {"github", "wire"}),
        ("--move git --move wire", {"github"}),
        ("--move git*", {"wire"}),
        ("--move * --keep github", {"github"}),
    ],
)
def test_only_the_servers_that_are_named_move(machine, flags, staying):
    servers = dict.fromkeys(["git", "github", "wire"], machine.server("fax"))
    file = machine.claude(servers)
    shown = machine.run("setup", *flags.split())
    assert "its own rules, hooks and approvals for these servers stop applying" in shown.lower()
    assert (machine.listed(file), machine.config.exists()) == (servers, False)
    for again in (flags.split(), []):
        machine.run("setup", "--apply", *again)
        assert machine.listed(file).keys() == staying | {"router"}
        assert machine.served(machine.listed(file)["router"]).keys() == servers.keys() - staying


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--apply --move ofice", "Did you mean 'office'?"),
        ("--apply --move * --keep ofice", "Did you mean 'office'?"),
        ("--apply --move wire*", "among the servers"),
        ("--apply --move office --keep office", "both --keep and --move"),
        ("--undo --move office", "use --keep NAME"),
    ],
)
def test_a_wish_that_makes_no_sense_changes_nothing(machine, flags, message):
    machine.claude({"office": FAX})
    before = machine.files()
    assert message in machine.run("setup", *flags.split(), status=2)
    assert (machine.files(), machine.config.exists()) == (before, False)


ASSISTANTS = {
    "claude-code": (".claude.json", ["mcpServers"], FAX),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", ["mcpServers"], FAX),
    "cline": (
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ["mcpServers"],
        FAX | {"autoApprove": [], "disabled": False, "transportType": "stdio"},
    ),
    "codex": (".codex/config.toml", ["mcp_servers"], FAX),
    "cursor": (".cursor/mcp.json", ["mcpServers"], FAX),
    "gemini": (".gemini/settings.json", ["mcpServers"], FAX),
    "goose": (
        ".config/goose/config.yaml",
        ["extensions"],
        {"type": "stdio", "cmd": WORDS[0], "args": WORDS[1:], "enabled": True},
    ),
    "hermes": (".hermes/config.yaml", ["mcp_servers"], FAX),
    "opencode": (".config/opencode/opencode.json", ["mcp"], {"type": "local", "command": WORDS}),
    "vscode": (".config/Code/User/mcp.json", ["servers"], FAX),
    "windsurf": (".codeium/windsurf/mcp_config.json", ["mcpServers"], FAX),
    "zed": (".config/zed/settings.json", ["context_servers"], FAX),
}


@pytest.mark.parametrize("assistant", ASSISTANTS)
def test_there_and_back_twice_each(machine, assistant):
    name, key, entry = ASSISTANTS[assistant]
    document = {"theme": "dark", **nested(key, {"office": entry})}
    file = machine.write(name, syntax_of(Path(name).suffix).write(document))
    before = machine.files()
    machine.move_all(assistant)
    applied = machine.files()
    assert "which is unchanged" in machine.move_all()
    assert machine.files() == applied
    [(name, gateway)] = value_at(read_document(file), key).items()
    command = gateway.get("command", gateway.get("cmd"))
    assert (name, os.path.isabs(command if isinstance(command, str) else command[0])) == (
        "router",
        True,
    )
    env = gateway.get("env") or gateway.get("envs") or gateway["environment"]
    assert "fax" in machine.served({"env": env})["office"]
    machine.run("setup", "--undo")
    assert "nothing to undo" in machine.run("setup", "--undo")
    assert machine.files() == before
    assert not machine.config.exists()


def test_each_gateway_serves_only_its_own_assistant_and_project(machine):
    file = machine.claude({"office": FAX}, app={"wire": TELEX}, other={"wire": unruly("+radio")})
    cursor = machine.write(".cursor/mcp.json", {"mcpServers": {"office": unruly("+pager")}})
    machine.move_all()
    elsewhere = machine.served(machine.listed(file)["router"], machine.home)
    assert (list(elsewhere), "pager" in elsewhere["office"]) == (["office"], False)
    here = machine.served(machine.listed(file, machine.project)["router"])
    assert (list(here), "telex" in here["wire"]) == (["office", "wire"], True)
    assert list(machine.served(machine.listed(cursor)["router"])) == ["office"]
    assert "wire/telex" in machine.run("select", "telex")
    assert "wire/radio" not in machine.run("select", "radio")


def test_a_projects_shared_file_is_taken_only_by_its_path(machine):
    shared = machine.write("app/.mcp.json", {"mcpServers": {"wire": TELEX}})
    file = machine.claude({"office": FAX})
    assert f"{shared} is the project's own" in machine.move_all()
    assert list(machine.listed(shared)) == ["wire"]
    machine.run("setup", ".mcp.json", "--apply")
    machine.move_all()
    assert list(machine.listed(shared)) == ["wire"]
    machine.move_all(".mcp.json")
    assert list(machine.served(machine.listed(shared)["project-router"])) == ["wire"]
    assert list(machine.served(machine.listed(file)["router"])) == ["office"]
    machine.run("setup", "--undo")
    assert machine.listed(shared) == {"wire": TELEX}


def test_running_again_follows_what_the_user_has_changed(machine):
    file = machine.claude({"office": FAX})
    machine.move_all()
    machine.edit(file, lambda d: d["mcpServers"]["router"]["args"].append("--exclude-tools=x"))
    machine.edit(file, lambda d: d["mcpServers"].update(wire=TELEX))
    machine.move_all("--keep", "office")
    assert machine.listed(file).keys() == {"office", "router"}
    assert machine.listed(file)["router"]["args"][-1] == "--exclude-tools=x"
    assert list(machine.served(machine.listed(file)["router"])) == ["wire"]


def test_an_outage_does_not_cost_a_moved_server(machine):
    script = machine.write("server.py", UNRULY.read_bytes())
    entry = {"command": sys.executable, "args": [str(script), "+fax"]}
    file = machine.claude({"office": entry})
    machine.move_all()
    script.unlink()
    assert "gateway, though" in machine.move_all()
    assert "office/fax" in machine.run("select", "fax")
    machine.run("setup", "--undo")
    assert machine.listed(file) == {"office": entry}


def test_undo_keeps_what_the_user_has_edited_since(machine):
    file = machine.claude({"office": FAX, "wire": TELEX})
    machine.move_all()
    machine.edit(file, lambda d: d.update(theme="light"))
    machine.edit(file, lambda d: d["mcpServers"].update(wire=unruly("+new"), later=FAX))
    machine.edit(machine.config, lambda d: d["tool-router"].update(exclude_tools=["fax"]))
    skill = machine.write(".claude/skills/mcp-router/SKILL.md", "my own words")
    assert "no longer apply" in machine.run("setup", "--undo")
    assert read_document(file)["theme"] == "light"
    assert machine.listed(file) == {"office": FAX, "wire": unruly("+new"), "later": FAX}
    assert read_document(machine.config)["tool-router"]["exclude_tools"] == ["fax"]
    assert skill.read_text() == "my own words"


@pytest.mark.parametrize("lose", [lambda d: d["projects"].clear(), dict.clear])
def test_servers_come_back_though_the_gateway_was_taken_out_by_hand(machine, lose):
    file = machine.claude(app={"office": FAX})
    machine.move_all()
    machine.edit(file, lose)
    machine.run("setup")
    machine.run("setup", "--undo")
    assert machine.listed(file, machine.project) == {"office": FAX}


def test_a_move_made_by_hand_is_undone_too(machine):
    file = machine.claude({"office": FAX})
    before = machine.files()
    shown = machine.run("setup", "--by-hand", "--move", "office")
    assert f"In {file}, take out office, and put in:" in shown
    assert machine.files() == before
    machine.write(file, json.JSONDecoder().raw_decode(shown, shown.index("{"))[0])
    assert "fax" in machine.served(machine.listed(file)["router"])["office"]
    machine.edit(file, lambda document: document["mcpServers"].update(wire=TELEX))
    assert "take out wire" in machine.run("setup", "--by-hand", "--move", "wire")
    machine.edit(file, lambda document: document["mcpServers"].pop("wire"))
    machine.run("setup")
    machine.run("setup", "--undo")
    assert machine.listed(file) == {"office": FAX, "wire": TELEX}


def test_the_last_server_goes_back_by_hand_and_the_gateway_goes_out(machine):
    file = machine.claude({"office": FAX})
    machine.move_all()
    assert "Copy office from the config" in machine.run("setup", "--by-hand", "--keep", "office")
    machine.edit(file, lambda document: document["mcpServers"].update(office=FAX))
    assert f"In {file}, take out router" in machine.run("setup", "--by-hand")


def test_looking_again_puts_nothing_more_behind_the_gateway(machine):
    file = machine.claude({"office": FAX})
    machine.move_all()
    machine.edit(file, lambda document: document["mcpServers"].update(wire=TELEX))
    before = machine.config.read_bytes()
    machine.run("setup")
    assert machine.config.read_bytes() == before
    machine.edit(file, lambda document: document["mcpServers"].pop("wire"))
    assert list(machine.served(machine.listed(file)["router"])) == ["office"]


def test_a_server_that_the_user_deleted_does_not_come_back(machine):
    file = machine.claude({"office": FAX, "wire": TELEX})
    machine.run("setup", "--by-hand", "--move", "*")
    machine.edit(file, lambda document: document["mcpServers"].pop("wire"))
    machine.move_all()
    assert "wire/" not in machine.run("select", "telex")
    machine.run("setup", "--undo")
    assert machine.listed(file) == {"office": FAX}


@pytest.mark.parametrize("step", range(1, 4))
@pytest.mark.parametrize("then", ["--undo", "--apply"])
def test_an_interruption_at_any_write_loses_nothing(machine, monkeypatch, step, then):
    file = machine.claude({"office": FAX})
    save, saves = FileEdit.save, []

    def interrupted(edit, **options):
        saves.append(save(edit, **options))
        if len(saves) == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(FileEdit, "save", interrupted)
        machine.move_all(status=130)
    machine.run("setup", then)
    machine.run("setup", "--undo")
    assert machine.listed(file) == {"office": FAX}


def test_a_move_is_recorded_before_the_assistants_file_changes(machine, monkeypatch):
    file = machine.claude({"office": FAX})
    save, recorded = FileEdit.save, []

    def watched(edit, **options):
        if edit.file == file:
            recorded.extend(saved_lists(read_document(machine.config)))
        return save(edit, **options)

    monkeypatch.setattr(FileEdit, "save", watched)
    machine.move_all()
    [saved] = recorded
    assert saved.servers == {"office": FAX}


def test_secrets_are_not_printed_and_their_files_are_private(machine):
    machine.claude(
        {
            "first": unruly("banner", SECRET="hunter2-a"),
            "second": unruly("banner", "doomed", SECRET="hunter2-b"),
        },
    )
    shown = machine.run("setup") + machine.move_all()
    holders = [f for f in machine.config.parent.rglob("*.json") if "hunter2" in f.read_text()]
    assert len(holders) >= 2  # the config and the backup
    assert {stat.S_IMODE(file.stat().st_mode) for file in holders} == {0o600}
    assert "hunter2" not in shown + machine.run("setup", "--undo")


def test_the_entry_passes_on_variables_and_time(machine, monkeypatch):
    monkeypatch.setenv("FAX_TOKEN", "hunter2")
    entry = FAX | {"env_vars": ["FAX_TOKEN", "NOT_SET"], "tool_timeout_sec": 600}
    codex = machine.write(
        ".codex/config.toml", syntax_of(".toml").write({"mcp_servers": {"office": entry}})
    )
    entry = unruly(SECRET="$FAX_TOKEN") | {"timeout": 600_000}
    gemini = machine.write(".gemini/settings.json", {"mcpServers": {"office": entry}})
    machine.move_all()
    gateway = read_document(codex)["mcp_servers"]["router"]
    assert (gateway["env_vars"], gateway["tool_timeout_sec"]) == (["FAX_TOKEN", "NOT_SET"], 600)
    gateway = machine.listed(gemini)["router"]
    assert (gateway["env"]["FAX_TOKEN"], gateway["timeout"]) == ("${FAX_TOKEN}", 600_000)
    assert "hunter2" not in machine.config.read_text()


def test_a_link_stays_a_link_and_a_mode_stays(machine):
    real = machine.write("dotfiles/cursor.json", {"mcpServers": {"office": FAX}})
    real.chmod(0o640)
    link = machine.home / ".cursor/mcp.json"
    link.parent.mkdir()
    link.symlink_to(real)
    machine.move_all(real)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert list(machine.listed(link)) == ["router"]


def test_what_cannot_be_edited_is_printed_and_the_rest_goes_on(machine):
    inline = (
        f"mcp_servers = {{office = {{command = '{WORDS[0]}', args = {WORDS[1:]}}}, b = {{}}}}\n"
    )
    machine.write(".codex/config.toml", inline)
    machine.write(".cursor/mcp.json", {"mcpServers": {"office": FAX}}).chmod(0o444)
    machine.write(".gemini/settings.json", "{,")
    before = machine.files()
    zed = machine.write(".config/zed/settings.json", {"context_servers": {"office": FAX}})
    shown = machine.move_all(status=1)
    assert before.items() <= machine.files().items()
    assert all(words in shown for words in ("--by-hand", "is read-only", "not valid JSON"))
    assert list(read_document(zed)["context_servers"]) == ["router"]
    assert "[mcp_servers.router]" in machine.run("setup", "codex", "--by-hand", "--move", "office")


def test_when_a_file_is_lost_it_says_where_the_servers_are(machine):
    file = machine.claude({"office": FAX})
    machine.move_all()
    applied = file.read_bytes()
    file.unlink()
    assert f"Its servers are in {machine.config}" in machine.run("setup", "--undo", status=2)
    machine.write(file, applied)
    machine.config.unlink()
    folder = Path(machine.run("setup", "--undo", status=2).split()[-1])
    assert [machine.listed(backup) for backup in folder.iterdir()] == [{"office": FAX}]


def test_a_gateway_on_another_config_is_not_taken_for_ours(machine, monkeypatch):
    file = machine.claude({"office": FAX})
    machine.move_all()
    machine.edit(file, lambda document: document["mcpServers"].update(wire=TELEX))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(machine.home / "elsewhere"))
    before = machine.files()
    assert "does not use" in machine.move_all(status=2)
    assert before.items() <= machine.files().items()
    assert not (machine.home / "elsewhere/mcp-router/config.json").exists()


def test_a_server_that_needs_a_login_moves_after_the_command_that_is_shown(machine, monkeypatch):
    def visit(url):
        threading.Thread(target=lambda: httpx2.get(url, follow_redirects=True)).start()
        return True

    monkeypatch.setattr(webbrowser, "open", visit)
    with guarded_server() as authority:
        file = machine.claude(app={"notes": {"type": "http", "url": authority.url}})
        shown = machine.move_all()
        assert list(machine.listed(file, machine.project)) == ["notes"]
        machine.run(*shlex.split(re.search("`mcp-router (login .*?)`", shown)[1]))
        machine.move_all()
        assert "granted" in machine.served(machine.listed(file, machine.project)["router"])["notes"]


def test_the_users_own_settings_and_comments_in_our_config_are_kept(machine):
    machine.claude({"office": FAX})
    machine.write(machine.config, '{\n  // mine\n  "tool-router": {"readOnlyExecutor": false}\n}\n')
    machine.move_all()
    assert read_document(machine.config)["tool-router"] == {
        "readOnlyExecutor": False,
        "lazy": True,
        "activity_log": True,
    }
    machine.run("setup", "--undo")
    assert "// mine" in machine.config.read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "found no servers"),
        (["claude-cod"], "Did you mean 'claude-code'?"),
        (["codex"], "codex has no server list at"),
        (["--start-timeout", "soon"], "should be a number of seconds"),
    ],
)
def test_refusals(machine, args, message):
    assert message in machine.run("setup", *args, status=2)
    assert not machine.config.exists()
