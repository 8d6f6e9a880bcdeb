"""`status`, `log` and `call`."""

import json
import os
import re
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from mcp_router.common.names import EXECUTE, SEARCH, SEARCH_REGEX
from mcp_router.files import activity
from mcp_router.files.activity import Activity, append, read_activity
from mcp_router.files.storage import config_folder

from live import gateway, shorten, text, unruly, unruly_on_http, value
from support import run_here

SUM = {"a": 1, "b": 2}
EARLIER_LOG = """\
{"at":"2026-11-02T19:13:30.264+00:00","kind":"suggestion","outcome":"found","tools":["s/add"]}
{"at":"2026-11-02T19:13:30.264+00:00","kind":"search","outcome":"nothing","query":"sum"}
{"at":"2026-11-02T19:13:30.264+00:00","kind":"call","outcome":"failed","searched":true}
{"at":"2026-11-02T19:13:30.264+00:00","kind":"outage","outcome":"it exited","server":"s"}
"""


@pytest.fixture
def listing(write):
    def listing(servers, **options):
        return write("mcp.json", {"mcpServers": servers, "tool-router": options})

    return listing


def status(*flags):
    done = run_here("status", "--json", *flags)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["ok"] else 1)
    return found | {"servers": {row["server"]: row for row in found["servers"]}}


def test_a_bare_command_prints_the_commands():
    done = run_here()
    assert done.returncode == 0
    assert {"setup", "status", "log", "call", "teach"} <= set(done.stdout.split())


class TestStatus:
    def test_each_server_has_a_row_with_its_way_out(self, listing):
        with unruly_on_http(STATUS="401") as guarded:
            servers = {
                "good": unruly(),
                "doomed": unruly("doomed", SECRET="s3cret-value"),
                "gone": {"command": "no-such-program"},
                "guarded": guarded,
            }
            done = run_here("status", "--config", listing(servers, exclude_tools=["crash"]))
        rows = {line.split()[0]: " ".join(line.split()) for line in done.stdout.split("\n") if line}
        assert done.returncode == 1
        assert rows["good"] == "good gateway ready 7"
        assert "it last wrote: " in rows["doomed"]
        assert "Its program has gone" in rows["gone"]
        assert rows["guarded"].endswith("run `mcp-router login guarded`")
        assert not [text for text in ("s3cret", "\x1b") if text in done.stdout]

    @pytest.mark.parametrize("broken", ["{", {"mcpServers": {}, "mcp-router": {"overrides": "x"}}])
    def test_a_config_that_does_not_load(self, write, broken):
        [problem] = status("--config", write("mcp.json", broken))["problems"]
        assert problem.startswith("The config does not load")

    def test_a_log_that_cannot_be_read_is_its_own_problem(self, listing):
        found = status("--config", listing({"s": unruly()}, activity_log="."))
        assert "cannot be read" in found["problems"][0]
        assert found["servers"]["s"]["state"] == "ready"

    def test_a_lazy_server_is_tried_and_an_unknown_one_points_to_teach(self, listing, write):
        tools = write("tools.json", [{"name": "zorp"}])
        config = listing({"s": unruly(TOOLS_FILE=str(tools))}, lazy=True)
        found = status("--config", config)
        assert (found["ok"], "mcp-router teach" in found["notes"][0]) == (True, True)
        tools.unlink()
        assert status("--config", config)["servers"]["s"]["state"] == "unavailable"

    def test_a_server_that_idles_while_another_starts_is_well(self, listing, monkeypatch, tmp_path):
        shorten(monkeypatch, poll=0.01, stdio_probe=0.3)
        config = listing({"quick": unruly(), "slow": unruly("aloof")}, idle_timeout=0.01)
        quick = status("--config", config)["servers"]["quick"]
        assert (quick["tools"], quick["advice"]) == (8, "")
        assert run_here("snapshot", "--config", config, "--out", tmp_path / "out").returncode == 0
        assert (tmp_path / "out" / "quick.json").exists()

    def test_the_last_crash_is_shown_though_the_server_starts_again(self, listing):
        config = listing({"s": unruly("extras")}, activity_log=True)
        crash = {"words": "A", "times": 20, "then_exit": True}
        assert run_here("call", "shout", json.dumps(crash), "--config", config).returncode == 1
        row = status("--config", config)["servers"]["s"]
        assert (row["state"], row["error"].endswith(": the connection closed")) == ("ready", True)

    @pytest.mark.parametrize("is_remote", [True, False])
    def test_a_server_whose_last_calls_got_401_is_not_well_until_one_is_answered(
        self, listing, is_remote
    ):
        refusal = {"content": [{"type": "text", "text": "HTTP 401"}], "isError": True}
        with unruly_on_http() if is_remote else nullcontext(unruly()) as entry:
            flags = "--config", listing({"s": entry}, activity_log=True)
            assert run_here("call", "rich", *flags).returncode == 0
            for _ in range(2):
                run_here("call", "rich", json.dumps({"status": 401} | refusal), *flags)
            done = run_here("status", *flags)
            assert (done.returncode, "Nothing is wrong" in done.stdout) == (1, False)
            assert "its last calls were refused as unauthorized (401)" in done.stdout
            assert ("`mcp-router login`" in done.stdout) is is_remote
            run_here("call", "rich", *flags)
            assert status(*flags)["servers"]["s"]["state"] == "ready"

    @pytest.mark.parametrize(
        ("entry", "excluded"), [({}, ["freze"]), ({"excludeTools": ["freze"]}, [])]
    )
    def test_a_misspelt_exclusion_is_a_problem(self, listing, entry, excluded):
        found = status("--config", listing({"s": unruly() | entry}, exclude_tools=excluded))
        [problem] = found["problems"]
        assert "'freze' matches no tool. Did you mean 's/freeze'?" in problem
        assert found["servers"]["s"]["tools"] == 7


@pytest.mark.skipif(sys.platform != "linux", reason="the paths here are those of Linux")
class TestStatusAfterSetup:
    @pytest.fixture
    def edit(self, write, tmp_path, monkeypatch):
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("PATH", os.defpath)
        monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
        monkeypatch.chdir(write("app/readme", "").parent)
        write(".claude.json", {"mcpServers": {"s": unruly(), "kept": unruly()}})
        assert run_here("setup", "claude-code", "--apply", "--move", "s").returncode == 0

        def edit(name, change):
            document = json.loads((tmp_path / name).read_text())
            change(document)
            write(name, document)

        return edit

    def test_all_is_well_and_a_server_that_was_added_is_noted(self, edit):
        edit(".claude.json", lambda file: file["mcpServers"].update(new=unruly()))
        found = status()
        assert found["ok"]
        assert {name: row["place"] for name, row in found["servers"].items()} == {
            "s": "gateway of claude-code",
            "kept": "claude-code",
            "new": "claude-code",
        }
        [note] = [note for note in found["notes"] if "catalog" in note]
        assert note.startswith("The tools of new are not in your catalog")
        assert run_here("log").returncode == 0

    def test_what_has_come_apart_is_named(self, edit):
        edit(
            ".claude.json",
            lambda file: file["mcpServers"]["router"].update(command="/gone/mcp-router"),
        )
        [problem] = status()["problems"]
        assert "/gone/mcp-router, which has gone" in problem
        edit(".claude.json", lambda file: file["mcpServers"].pop("router"))
        assert "has lost the gateway's entry" in status()["problems"][-1]


class TestCall:
    @pytest.mark.parametrize("name", ["add", "s/add", "s__add"])
    def test_the_result_is_printed(self, listing, name):
        done = run_here("call", name, json.dumps(SUM), "--config", listing({"s": unruly()}))
        assert (done.returncode, done.stdout) == (0, "3\n")

    def test_json_has_the_whole_result(self, listing):
        done = run_here("call", "rich", "--json", "--config", listing({"s": unruly()}))
        assert len(json.loads(done.stdout)["content"]) == 5

    @pytest.mark.parametrize(
        ("words", "code", "said"),
        [
            (["rich"], 1, "There is no tool 'rich'"),
            (["add", '{"a": 1}'], 1, "was not called"),
            (["add", "[]"], 1, "was not called"),
            (["add", "{a"], 2, "JSON"),
            (["leak"], 1, "the key *** was refused"),
        ],
    )
    def test_policy_and_checks_hold(self, listing, words, code, said):
        config = listing({"s": unruly(SECRET="s3cret-value")}, exclude_tools=["rich"])
        done = run_here("call", *words, "--config", config)
        assert (done.returncode, said in done.stdout + done.stderr) == (code, True)


@pytest.mark.anyio
class TestLog:
    @pytest.fixture
    def config(self, listing):
        return listing({"s": unruly("extras")}, activity_log=True)

    @pytest.fixture
    def file(self):
        return config_folder() / "activity.jsonl"

    async def test_it_shows_what_happened_and_ends_with_totals(self, config, file):
        async with gateway(config) as client:
            await client.call_tool(EXECUTE, {"tool_name": "add", "args": {"a": 0.31337, "b": 1}})
            await client.call_tool(SEARCH, {"query": "hotels for Zebedee"})
            await client.call_tool(SEARCH, {"query": "give every kind of content"})
            await client.call_tool("rich")
            await client.call_tool(SEARCH_REGEX, {"pattern": "^leak|Zebedee"})
            await client.call_tool(EXECUTE, {"tool_name": "leak"})
            await client.call_tool("absent", {"who": "Zebedee"})
        found = json.loads(run_here("log", "--json", "--config", config).stdout)
        assert [f"{line['kind']} {line['outcome']}" for line in found["activity"]] == [
            *("call answered", "search nothing"),
            *("search found", "call answered", "search found", "call failed", "call refused"),
        ]
        printed = run_here("log", "--config", config).stdout
        assert re.search(r"search +found +\d+ ms +s/rich", printed)
        assert "Calls that needed no search: 1 of 3" in printed
        assert "Searches that led to nothing: 1 of 3" in printed
        assert {"s/add", "s/crash"} & set(found["totals"]["never_used"]) == {"s/crash"}
        private = ("Zebedee", "every kind", "31337", "inline", "was refused")
        assert not [words for words in private if words in file.read_text()]
        assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600

    async def test_a_servers_last_words_are_left_out_as_they_may_hold_an_argument(
        self, config, file
    ):
        async with gateway(config) as client:
            crashed = await client.call_tool("shout", {"words": "Zebedee", "then_exit": True})
        assert "Zebedee" in text(crashed)
        assert "the connection closed" in file.read_text()
        assert "Zebedee" not in file.read_text()

    def test_a_log_of_version_0_1_opens_whole_and_is_added_to(self, config, file):
        file.parent.mkdir()
        file.write_text(EARLIER_LOG)
        run_here("call", "add", json.dumps(SUM), "--config", config)
        found = json.loads(run_here("log", "--json", "--config", config).stdout)
        *earlier, latest = found["activity"]
        for line, read in zip(EARLIER_LOG.splitlines(), earlier, strict=True):
            written = json.loads(line) | {"at": read["at"]}
            assert written.items() <= read.items()
        assert latest["tools"] == ["s/add"]
        printed = run_here("log", "--config", config).stdout
        assert ("suggestion" in printed, "no search: 1 of 2" in printed) == (True, True)
        assert status("--config", config)["ok"]

    async def test_some_other_file_is_left_alone_and_fails_no_call(self, listing):
        config = listing({"s": unruly()}, activity_log="mcp.json")
        before = config.read_text()
        async with gateway(config) as client:
            assert value(await client.call_tool("add", SUM)) == 3
        assert config.read_text() == before


def test_without_a_log_the_setting_is_named_and_an_empty_one_is_no_fault(listing):
    assert '"activity_log": true' in run_here("log", "--config", listing({})).stderr
    assert "Nothing has been" in run_here("log", "--config", listing({}, activity_log=True)).stdout


def test_the_log_is_bounded_and_keeps_the_latest(tmp_path, monkeypatch):
    monkeypatch.setattr(activity, "MAX_BYTES", 1_000)
    for number in range(1, 101):
        append(tmp_path / "log", Activity(kind="call", outcome="answered", ms=number))
    kept = [line.ms for line in read_activity(tmp_path / "log")]
    assert kept == list(range(kept[0], 101))
    assert 1_000 < sum(file.stat().st_size for file in tmp_path.iterdir()) < 2_500


def test_writers_at_once_lose_no_line(tmp_path):
    lines = [Activity(kind="call", outcome="answered", ms=number) for number in range(400)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(append, [tmp_path / "log"] * len(lines), lines))
    assert sorted(line.ms for line in read_activity(tmp_path / "log")) == list(range(400))
