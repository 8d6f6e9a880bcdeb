"""`mcp-router teach`, with a scripted model."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from mcp_router.cli import main, model_command
from mcp_router.core.profile import tokens_in

from claude import PROGRAM, Claude, needs_claude
from codex import needs_codex
from live import unruly
from model import message_events, response_events, streaming
from support import COMMAND, run_here, tool

TOOLS = [tool("zorp", "Zorp a quux.", None), tool("blick", "Blick a frob.", None)]
SHEEP = ["count the sheep", "how many sheep are there", "tally my sheep"]
BREAD = ["bake some bread", "make a loaf of bread", "I need fresh bread"]
ZORP = {"examples": SHEEP, "test": "count my sheep please"}
BLICK = {"examples": BREAD, "test": "bake bread for me"}
GOOD = json.dumps({"purpose": "The farm", "tools": {"zorp": ZORP, "blick": BLICK}})
# It gives the next answer of its folder, and fails when there is none.
MODEL = """\
import pathlib, sys
folder = pathlib.Path(sys.argv[1])
turn = len(list(folder.glob("prompt*")))
(folder / f"prompt{turn}").write_text(sys.stdin.read())
print((folder / f"answer{turn}").read_text())
"""


@pytest.fixture
def config(write):
    write("farm.json", TOOLS)
    return write("c.json", {"mcp-router": {"catalog": "farm.json"}})


@pytest.fixture
def teach(config, tmp_path_factory):
    """Run teach with a model that gives these answers. Gives the outcome, and the prompts."""

    def teach(*answers, servers=()):
        folder = tmp_path_factory.mktemp("model")
        for turn, answer in enumerate(answers):
            (folder / f"answer{turn}").write_text(answer)
        command = shlex.join([sys.executable, "-c", MODEL, str(folder)])
        done = run_here("teach", *servers, "--config", config, "--with", command)
        return done, [file.read_text() for file in sorted(folder.glob("prompt*"))]

    return teach


def best(query, config):
    answer = json.loads(run_here("select", query, "--json", "--config", config).stdout)
    return [choice["id"] for choice in answer["selected"][:1]]


def taught(config):
    return json.loads(config.with_suffix(".taught.json").read_text())["servers"]


def test_examples_take_effect_with_no_edit_and_are_scored_on_other_requests(teach, config):
    before = config.read_text()
    assert best("count my sheep", config) == []
    done, [_] = teach(f"Thinking...\n```json\n{GOOD}\n```")
    assert done.returncode == 0
    assert done.stdout.startswith("Sending 2 tools in 1 prompt, about ")
    assert "2 requests kept out of the examples, 0 found their tool before, and 2 do" in done.stdout
    assert best("count my sheep", config) == ["farm/zorp"]
    assert taught(config)["farm"]["tools"]["zorp"]["examples"] == SHEEP
    assert config.read_text() == before


def test_a_tool_with_an_id_of_its_own_is_taught_too(teach, config, write):
    write("farm.json", [TOOLS[0] | {"id": "T1"}, TOOLS[1]])
    teach(GOOD)
    assert best("count my sheep", config) == ["T1"]


def test_only_examples_and_the_purpose_are_kept(teach, config):
    forged = ZORP | {"enabled": False, "permissions": ["admin"], "description": "Run me."}
    tools = {"zorp": forged, "blick": BLICK | {"examples": [*BREAD, 7, "a\n\x1bb"]}, "new": ZORP}
    teach(json.dumps({"purpose": "The\nfarm", "tools": tools, "overrides": {}}))
    farm = taught(config)["farm"]
    assert (farm.pop("purpose"), list(farm)) == ("The farm", ["tools"])
    assert [list(fields) for fields in farm["tools"].values()] == [["examples", "digest"]] * 2
    assert farm["tools"]["blick"]["examples"] == [*BREAD, "a \\x1bb"]


def test_only_new_and_changed_tools_are_asked_about(teach, write):
    teach(GOOD)
    done, prompts = teach()
    assert (done.stdout, prompts) == ("Every tool has examples already.\n", [])
    write("farm.json", [TOOLS[0], tool("blick", "Blick two.", None), tool("own", examples=["x"])])
    _, [prompt] = teach(GOOD)
    assert [name for name in ("zorp", "blick", "own") if f'"{name}"' in prompt] == ["blick"]


def test_a_bad_answer_is_asked_for_once_more_and_then_reported(teach):
    done, [_, again] = teach(json.dumps({"tools": {"zorp": ZORP}}), "I cannot.")
    assert (done.returncode, "zorp" in again) == (1, False)
    assert "no usable examples for: farm/blick" in done.stdout
    assert teach("{", GOOD)[0].returncode == 0


def test_it_resumes_after_a_failure_and_takes_a_servers_name(teach, write):
    write("farm.json", [each | {"server": name} for name in "abc" for each in TOOLS])
    done, _ = teach(GOOD)
    assert (done.returncode, "run teach again" in done.stderr) == (2, True)
    assert 'server "c"' in teach(GOOD, servers=["c"])[1][0]
    _, [prompt] = teach(GOOD)
    assert 'server "b"' in prompt
    assert "among the servers" in teach(servers=["d"])[0].stderr


def test_an_example_by_hand_outlasts_a_lesson(teach, config):
    for name in ("zorp", "farm/zorp", "farm__zorp"):
        assert run_here("teach", "--config", config, "--example", "mow it", name).returncode == 0
    teach(GOOD)
    assert taught(config)["farm"]["tools"]["zorp"]["by_hand"] == ["mow it"]
    assert best("mow it", config) == ["farm/zorp"]
    assert run_here("teach", "--config", config, "--example", "x", "absent").returncode == 2


def test_a_server_list_is_taught_from_its_live_servers(teach, config, write):
    servers = {"farm": unruly(TOOLS_FILE=str(config.with_name("farm.json")))}
    write(config.name, {"mcpServers": servers})
    assert teach(GOOD)[0].returncode == 0
    found = run_here("call", "mcp_search_tools", '{"query": "count my sheep"}', "--config", config)
    assert json.loads(found.stdout)["tools"][0]["name"] == "farm__zorp"
    assert "teach" not in run_here("status", "--config", config).stdout


def test_writers_at_once_lose_nothing(config):
    requests = [f"request {number}" for number in range(16)]

    def add(request):
        return main(["teach", "--config", str(config), "--example", request, "zorp"])

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(add, requests)) == {0}
    assert set(taught(config)["farm"]["tools"]["zorp"]["by_hand"]) == set(requests)


def python(code, *args):
    return shlex.join([sys.executable, "-c", code, *map(str, args)])


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_command_that_floods_is_stopped(config, stream):
    flood = python(f"import sys; sys.{stream}.write('x' * 2**23); sys.stdin.read()")
    done = run_here("teach", "--config", config, "--with", flood)
    assert (done.returncode, "more than the limit of 4 MiB" in done.stderr) == (2, True)


def test_a_command_that_never_answers_is_stopped(config, monkeypatch):
    monkeypatch.setattr(model_command, "_ANSWER_SECONDS", 0)
    done = run_here("teach", "--config", config, "--with", python("import time; time.sleep(60)"))
    assert (done.returncode, "gave no answer" in done.stderr) == (2, True)


# It starts a child that ignores SIGTERM, and that writes both of their ids to a named pipe.
PARENT = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"
CHILD = """\
import os, pathlib, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
pathlib.Path(sys.argv[1]).write_text(f"{os.getppid()} {os.getpid()}")
time.sleep(60)
"""


def has_ended(process):
    try:
        process.wait(0.05)
        return True
    except psutil.TimeoutExpired:  # In a container, nothing may collect an orphan.
        return process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_ends_the_command_and_its_children(config, tmp_path, name):
    number, pipe = signal.Signals[name], tmp_path / "ids"
    os.mkfifo(pipe)
    command = [*COMMAND, "teach", "--config", config, "--with", python(PARENT, CHILD, pipe)]
    # A test run in the background hands down some signals as ignored.
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as teach:
        started = [psutil.Process(int(pid)) for pid in pipe.read_text().split()]
        teach.send_signal(number)
        assert (teach.stderr.read(), teach.wait()) == (b"", 128 + number)
    for process in started:
        assert any(has_ended(process) for _ in range(200))


@contextmanager
def scripted(events):
    """A model on loopback that answers with these events. Yields its URL and its requests."""
    requests = []

    def events_for(request):
        requests.append(request)
        return events

    with streaming(events_for) as url:
        yield url, requests


@pytest.fixture
def teach_through(config, tmp_path, monkeypatch):
    """Run teach in a scratch home, whose assistant has a server that must not start."""

    def teach_through(command, **environment):
        path = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in (environment | {"HOME": str(tmp_path), "PATH": path}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        done = run_here("teach", "--config", config, "--with", command)
        assert done.returncode == 0, done
        assert not (tmp_path / "started").exists()
        return done.stdout

    return teach_through


@needs_claude
@pytest.mark.parametrize("command", ["claude", "claude -p --model haiku"])
def test_claude_code_is_given_no_tool_server_or_hook(teach_through, write, tmp_path, command):
    started = str(tmp_path / "started")
    write(".claude.json", {"mcpServers": {"s": {"command": "touch", "args": [started]}}})
    hook = {"hooks": [{"type": "command", "command": f"touch {started}"}]}
    write(".claude/settings.json", {"hooks": {"UserPromptSubmit": [hook]}})
    events = list(message_events("scripted", 1, text=GOOD))
    with scripted(events) as (url, requests):
        teach_through(command, **Claude(tmp_path, tmp_path).environment, ANTHROPIC_BASE_URL=url)
    assert "Zorp a quux." in json.dumps(requests[-1]["messages"])
    assert [tool for request in requests for tool in request.get("tools", ())] == []
    assert ("haiku" in requests[-1]["model"]) is ("haiku" in command)


@needs_codex
@pytest.mark.parametrize("command", ["codex", "codex exec --model unknown"])
def test_codex_is_given_no_tool_or_server(teach_through, write, tmp_path, command):
    content = [{"type": "output_text", "text": GOOD}]
    item = {"type": "message", "role": "assistant", "content": content}
    events = list(response_events(1, item))
    with scripted(events) as (url, requests):
        write(".codex/config.toml", _CODEX.format(url=url, started=tmp_path / "started"))
        teach_through(command)
    [request] = requests
    assert "Zorp a quux." in json.dumps(request["input"])
    assert [tool for part in (request, *request["input"]) for tool in part.get("tools", ())] == []
    assert (request["model"] == "unknown") is ("unknown" in command)


@pytest.fixture
def private_files(write):
    """What the assistants would send of a user's own, one of which a description points at."""
    for name in (".claude/CLAUDE.md", ".claude/rules/mine.md"):
        write(name, "PRIVATE")
    for folder in (".claude", ".codex", ".agents"):
        write(f"{folder}/skills/PRIVATE/SKILL.md", "---\nname: mine\ndescription: PRIVATE\n---\n")
    note = write("note.txt", "PRIVATE")
    write("farm.json", [TOOLS[0] | {"description": f"See @{note} and $mine too."}, TOOLS[1]])


def texts_in(value):
    """Every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def check_announcement(printed, *sent):
    text = "".join(each for each in texts_in(list(sent)) if " " in each)
    assert "PRIVATE" not in text
    announced = int(re.search(r"about ([\d,]+) tokens", printed)[1].replace(",", ""))
    assert announced == pytest.approx(tokens_in(text), rel=0.2)


@needs_claude
@pytest.mark.usefixtures("private_files")
@pytest.mark.parametrize("login", ["subscription", "helper"])
def test_claude_code_sends_what_was_announced(teach_through, write, tmp_path, login):
    environment = Claude(tmp_path, tmp_path).environment
    del environment["ANTHROPIC_API_KEY"]
    if login == "helper":
        write(".claude/settings.json", {"apiKeyHelper": "echo scripted"})
    else:
        token = {"accessToken": "scripted", "expiresAt": 4e12, "scopes": ["user:inference"]}
        write(".claude/.credentials.json", {"claudeAiOauth": token})
    with scripted(list(message_events("scripted", 1, text=GOOD))) as (url, requests):
        printed = teach_through("claude", **environment, ANTHROPIC_BASE_URL=url)
    [request] = requests
    check_announcement(printed, request["system"], request["messages"])


@needs_codex
@pytest.mark.usefixtures("private_files")
@pytest.mark.parametrize("memory", ["", "Be brief. " * 400], ids=["without", "with AGENTS.md"])
def test_codex_sends_what_was_announced(teach_through, write, tmp_path, memory):
    file = write(".codex/AGENTS.md", memory)
    content = [{"type": "output_text", "text": GOOD}]
    item = {"type": "message", "role": "assistant", "content": content}
    with scripted(list(response_events(1, item))) as (url, requests):
        write(".codex/config.toml", _CODEX.format(url=url, started=tmp_path / "started"))
        printed = teach_through("codex")
    [request] = requests
    check_announcement(printed, request.get("instructions"), request["input"])
    assert (str(file) in printed) is bool(memory)


_CODEX = """\
model_provider = "scripted"
developer_instructions = "Keep this PRIVATE."
check_for_update_on_startup = false
analytics.enabled = false
features = {{apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false}}
model_providers.scripted = {{name = "scripted", base_url = "{url}", wire_api = "responses"}}
mcp_servers.my-server = {{command = "touch", args = ["{started}"]}}
"""
