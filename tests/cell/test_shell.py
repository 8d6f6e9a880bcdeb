import json

import pytest

from mcp_router.cell.shell import Shell

from support import OFFICE, run, run_here


def test_piped_lines_are_answered_in_order():
    lines = [
        "\ufeff/cells",
        "",
        "/mcp-router search the docs",
        'mcp_select{"query": "read", "tools": [{"id": "read"}]}',
        "mcp_select {oops",
        "/nonsense",
        "/help mcp-router",
        "/quit",
        "/cells",
    ]
    result = run("shell", stdin="\r\n".join(lines))
    assert (result.returncode, result.stderr) == (0, "")
    replies = result.stdout.splitlines()
    assert replies[0].endswith("running")
    assert replies.count(replies[0]) == 1
    [answer] = [json.loads(line) for line in replies if line.startswith('{"decision"')]
    assert answer["selected"][0]["id"] == "read"
    for part in ("1. docs_search", "error: mcp_select: line 1", "not a command", "# mcp-router"):
        assert part in result.stdout


def test_a_call_may_be_spread_over_several_lines():
    lines = """mcp_select {
      "query": "read a file }",

      // A brace in a string or in a comment does not count: {
      /* Nor does this one: } */
      "tools": [
        {"id": "read", "description": "Read a file."},
        {"id": "nap"}
      ]
    }
    /cells"""
    answer, state = run_here("shell", stdin=lines).stdout.splitlines()
    assert [choice["id"] for choice in json.loads(answer)["selected"]] == ["read"]
    assert state.endswith("running")


@pytest.mark.parametrize(
    ("rest", "more"), [("", 0), ("/exit\n/cells", 0), ("/cells", 1), ("mcp_select {}", 1)]
)
def test_a_call_that_never_closes_is_refused_and_swallows_no_command(rest, more):
    first, *others = run_here("shell", stdin=f'mcp_select {{\n"query":\n{rest}').stdout.splitlines()
    assert (first.startswith("error: mcp_select: line"), len(others)) == (True, more)


def test_a_refused_cell_shows_its_cause_until_it_is_fixed(write):
    shell = Shell(write("c.json", {"mcp-router": {"min_relevance": 2}}))
    assert "refused: " in shell.reply("/cells")
    for line in ("/mcp-router", "mcp_select {}", "/help mcp-router"):
        assert "not running" in shell.reply(line)
        assert "min_relevance" in shell.reply(line)
    write("c.json", {"mcp-router": {"enabled": False}})
    assert shell.reply("/cells").endswith("disabled")
    write("c.json", {})
    assert shell.reply("/cells").endswith("running")
    assert "Settings in force" in shell.reply("/mcp-router")


def test_a_catalog_a_bare_query_the_tools_and_the_help(write):
    lines = "send an email\n/tools git/\n/mcp-router help\n"
    out = run_here("shell", "--catalog", write("t.json", OFFICE), stdin=lines).stdout
    for part in ("1. mail/send_email", "git/diff  ", "4 of 19 tools", "# mcp-router"):
        assert part in out
