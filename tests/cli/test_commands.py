import json
import os
import re
import subprocess
import sys

import pytest

from mcp_router.cell.shell import Shell
from mcp_router.cli import main
from mcp_router.cli.parser import build_parser
from mcp_router.core.request import Request

from support import COMMAND, OFFICE, run


@pytest.fixture
def cli(capsys):
    def cli(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return cli


def test_select_uses_the_demo_catalog_when_none_is_named(cli):
    status, out, _ = cli("select", "run", "the", "tests")
    assert status == 0
    assert "the demo catalog" in out
    assert "1. shell" in out


def test_an_abstention_exits_0(cli):
    status, out, _ = cli("select", "bake sourdough")
    assert status == 0
    assert "Nothing matched: bake, sourdough\nNo tool fits." in out


def test_json_is_just_what_the_tool_returns(cli, write):
    write("office.json", OFFICE)
    config = write("c.json", {"mcp-router": {"catalog": ["office.json"], "max_tools": 2}})
    _, out, _ = cli("select", "create a branch", "--config", config, "--json")
    from_tool = Shell(config).reply('mcp_select {"query": "create a branch"}')
    assert json.loads(out) == json.loads(from_tool)


def test_every_member_of_a_call_has_a_flag_but_the_conversation():
    members = set(Request.model_fields) - {"history", "used"}
    assert members <= set(vars(build_parser().parse_args(["select", "q"])))


def test_flags_win_over_the_config_and_repeat(cli, write, monkeypatch):
    config = write("c.json", {"mcp-router": {"max_tools": 1, "min_relevance": 0}})
    monkeypatch.setenv("MCP_ROUTER_CONFIG", str(config))
    flags = "--max-tools 7 --forbidden-permissions execute --forbidden-permissions network,x"
    _, out, _ = cli("select", "quux", "--json", "--aliases", "quux=memory", *flags.split())
    answer = json.loads(out)
    assert answer["selected"][0]["id"] == "memory_select"
    assert answer["rejected_counts"] == {"forbidden_permissions": 2}


def test_catalogs_from_stdin_and_a_file_in_a_locale_that_is_not_utf8(write):
    other = write("mes outils é/ciel.json", [{"name": "météo"}])
    result = run(
        *("select", "météo, 天气", "--catalog", "-", "--catalog", other.parent),
        stdin='[{"name": "天气"}]',
        LC_ALL="C",
        PYTHONUTF8="0",
        PYTHONCOERCECLOCALE="0",
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert ". ciel/météo" in result.stdout
    assert ". 天气" in result.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-tools", "0"], "max_tools: should be a whole number, 1 or more (got '0')"),
        (["--aliases", "deal"], "--aliases: should be WORD=A,B"),
        (["--catalog", "bad.json"], "bad.json: tool 1 ('bad/t'): tokens: should be"),
        (["--config", "gone.json"], "gone.json: cannot be read"),
    ],
)
def test_bad_input_exits_2(cli, write, monkeypatch, flags, message):
    monkeypatch.chdir(write("bad.json", [{"name": "t", "tokens": "lots"}]).parent)
    status, out, err = cli("select", "q", *flags)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_and_never_under_no_color(no_color, coloured):
    ours, theirs = os.openpty()
    environment = os.environ | {"NO_COLOR": no_color}
    subprocess.run([*COMMAND, "select", "read"], stdout=theirs, env=environment, check=True)
    assert (b"\x1b[" in os.read(ours, 9_999)) is coloured
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in run("select", "read", NO_COLOR=no_color).stdout


def test_help_and_version(cli):
    assert cli("help")[1].startswith("# mcp-router")
    assert run("--version").stdout.startswith("mcp-router 0.")


@pytest.mark.parametrize("command", ["serve", "gateway --config c", "snapshot --config c --out d"])
def test_a_missing_extra_gets_one_line(command):
    code = "import sys; sys.modules['mcp'] = None; import mcp_router.__main__"
    result = subprocess.run([sys.executable, "-c", code, *command.split()], capture_output=True)
    [line] = result.stderr.decode().splitlines()
    assert result.returncode == 2
    assert 'pip install ".[mcp]"' in line


def test_eval_gives_the_figures_the_misses_and_the_floors(cli, write):
    cases = [
        {"query": "send an email", "relevant": ["mail/send_email"]},
        {"query": "fetch a URL", "relevant": ["git/diff"], "also": {"git/diff": ["web/fetch_url"]}},
        {"query": "bake bread", "relevant": ["git/diff"], "candidates": ["git/commit", "git/diff"]},
        {"query": "bake sourdough", "relevant": []},
        {"query": "delete a file", "relevant": []},
    ]
    queries = write("q.jsonl", "\n".join(map(json.dumps, cases)))
    status, out, _ = cli("eval", "--catalog", write("t.json", OFFICE), "--queries", queries)
    text = " ".join(out.split())
    assert status == 0
    assert text.startswith("Misses: 2 bake bread needed git/diff kept no tool delete a file")
    for figure in ("top1 66.7", "recall5 100.0", "served 66.7", "abstains 50.0", "0.15 66.7 50.0"):
        assert figure in text


def test_running_out_of_memory_gets_one_line(cli, write, monkeypatch):
    def exhaust(*args, **options):
        raise MemoryError

    monkeypatch.setattr(json, "loads", exhaust)
    status, _, error = cli("select", "read", "--catalog", write("t.json", OFFICE))
    assert (status, error) == (2, "mcp-router: the input needs more memory than there is\n")


def test_eval_as_json_has_the_kinds_and_the_wrong_firsts(cli, write):
    cases = [
        {"query": "send an email", "relevant": ["mail/send_email"], "kind": "plain"},
        {"query": "delete a file", "relevant": ["files/read_file"], "kind": "odd"},
        {"query": "yes", "relevant": ["git/diff"], "history": ["Shall I show the diff?"]},
    ]
    flags = "--catalog", write("t.json", OFFICE), "--queries", write("q.json", cases)
    found = json.loads(cli("eval", *flags, "--json")[1])
    assert {kind: each["top1"] for kind, each in found["by_kind"].items()} == {
        "odd": 0,
        "plain": 100,
    }
    assert found["wrong_first"] == [
        {"query": "delete a file", "needed": ["files/read_file"], "first": ["files/delete_file"]}
    ]
    assert "A wrong tool first: 1" in cli("eval", *flags)[1]


def test_the_cell_learns_from_a_usage_log_but_eval_not_from_the_one_that_it_scores(cli, write):
    write("t.json", OFFICE)
    uses = [{"query": "quux", "relevant": [tool]} for tool in ("gone/tool", "git/diff")]
    log = write("usage.jsonl", "\n".join(map(json.dumps, uses)))
    config = write("c.json", {"mcp-router": {"catalog": "t.json", "usage_log": log.name}})
    assert "1. git/diff" in cli("select", "quux", "--config", config)[1]
    with pytest.warns(UserWarning, match="left out 1 of its 2 queries"):
        _, out, _ = cli("eval", "--config", config, "--queries", log, "--json")
    assert json.loads(out)["figures"]["served"] == 0


def test_why_shows_the_parts_beside_the_winners(cli):
    _, out, _ = cli("select", "read a local file", "--why", "filesystem_write", "--max-tools", 1)
    assert "filesystem_write is ranked 2, and was rejected (" in out
    assert re.search(r"filesystem_write +filesystem_read\n\+ read +\S.* +0\.\d+ read\n", out)
    why = json.loads(cli("select", "run it", "--why", "shell", "--json")[1])
    assert (why["rank"], why["reason"]) == (1, None)
    assert "Did you mean 'shell'" in cli("select", "run it", "--why", "shel")[2]


def test_the_menu_is_the_gateways_and_refuses_a_restriction_that_it_cannot_honour(cli, write):
    pytest.importorskip("mcp")
    flags = "select", "send an email", "--menu", "--catalog", write("t.json", OFFICE)
    assert json.loads(cli(*flags)[1])["tools"][0]["name"] == "mail__send_email"
    assert "has no --forbidden-permissions" in cli(*flags, "--forbidden-permissions", "x")[2]


def test_an_override_that_matches_nothing_gets_one_line(write):
    write("t.json", OFFICE)
    settings = {"catalog": "t.json", "overrides": {"gone": {"tags": "x"}}}
    result = run("select", "diff", "--config", write("c.json", {"mcp-router": settings}))
    assert result.stderr == "mcp-router: overrides: 'gone' matches no tool\n"


def test_many_catalog_files_are_named_by_their_folder(cli, write, tmp_path):
    flags = [f"--catalog={write(f'{name}.json', [{'name': name}])}" for name in "abc"]
    assert f"Catalog   3 paths in {tmp_path} (3 tools)" in cli("select", "a", *flags)[1]


def test_the_menu_imports_no_sdk():
    done = run("select", "--menu", "read a file", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "mcp_router.menu.menu" in imported) == (0, True)
    assert not imported & {"mcp", "mcp_types", "httpx2"}


@pytest.mark.parametrize(
    ("key", "code", "said"),
    [("delete_fiel", 2, "Did you mean 'files/delete_file'?"), ("drop_table", 0, "matches no tool")],
)
def test_select_refuses_a_misspelt_restriction_and_only_warns_of_an_absent_tool(
    write, key, code, said
):
    write("tools.json", OFFICE)
    settings = {"catalog": "tools.json", "overrides": {key: {"enabled": False}}}
    done = run("select", "delete a file", "--config", write("c.json", {"mcp-router": settings}))
    assert (done.returncode, said in done.stderr) == (code, True)
    assert ("delete_file" in done.stdout) is (code == 0)
