"""`evaluate`, and the flags of `eval` that make it a test of what is deployed."""

import json

import pytest

from mcp_router import Catalog, InputError, evaluate

from support import OFFICE, run, run_here, tool

HIT = {"query": "send an email", "relevant": ["mail/send_email"], "kind": "plain"}
MISS = {"query": "bake sourdough", "relevant": ["git/diff"], "kind": "odd"}
NO_TOOL = {"query": "bake sourdough", "relevant": []}
THANKS = {"query": "thanks for the email", "relevant": []}
TWO_STEPS = {
    "query": "send an email, then create a calendar event",
    "relevant": ["send_email", "create_event"],
}
NONSENSE = [tool("frob", "Frob a zorb."), tool("twiddle", "Twiddle a quux."), tool("nap", "Nap.")]
BY_MEANING = {"query": "xyzzy", "relevant": ["twiddle"]}


def embed(texts):
    """Only "xyzzy" and "quux" mean the same."""
    alike = ["xyzzy" in text or "quux" in text for text in texts]
    return [[float(each), float(not each)] for each in alike]


def figures(queries, tools=OFFICE, **members):
    return evaluate(queries, tools, **members)["figures"]


@pytest.fixture
def command(write):
    """The arguments of `eval` for some queries."""

    def command(*queries):
        lines = write("q.jsonl", "\n".join(map(json.dumps, queries)))
        return "eval", "--catalog", write("t.json", OFFICE), "--queries", lines

    return command


def test_it_gives_the_figures_and_what_went_wrong():
    misled = {"query": "fetch a URL", "relevant": ["git/diff"]}
    found = evaluate([HIT, MISS, misled, NO_TOOL], OFFICE, max_tools=1)
    assert (found["queries"], found["tools"]) == (4, len(OFFICE))
    expected = {"top1": 33.3, "served": 33.3, "abstains": 100, "tokens": 53.3}
    assert found["figures"].items() >= expected.items()
    assert {kind: each["served"] for kind, each in found["by_kind"].items()} == {
        "odd": 0,
        "plain": 100,
    }
    assert [(each["query"], each["kept"]) for each in found["misses"]] == [
        ("bake sourdough", []),
        ("fetch a URL", ["web/fetch_url"]),
    ]
    assert found["wrong_first"][-1]["first"] == ["web/fetch_url"]


def test_a_figure_that_no_query_bears_on_is_left_out():
    assert figures([NO_TOOL]) == {"abstains": 100}
    assert list(figures([HIT])) == ["top1", "recall5", "served", "tokens"]


def test_it_takes_a_path_or_any_iterable(write, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    file = write("q.jsonl", f"{json.dumps(HIT)}\n{json.dumps(MISS)}\n")
    for queries in (file, str(file), "~/q.jsonl", iter([HIT, MISS])):
        assert evaluate(queries, OFFICE) == evaluate([HIT, MISS], OFFICE)


def test_it_returns_what_the_command_prints(command):
    printed = run(*command(HIT, MISS, NO_TOOL), "--json").stdout
    assert json.loads(printed) == json.loads(json.dumps(evaluate([HIT, MISS, NO_TOOL], OFFICE)))


@pytest.mark.parametrize("name", ["send_email", "mail/send_email", "mail__send_email"])
def test_a_tool_goes_by_any_of_its_names(name):
    assert figures([HIT | {"relevant": [name], "candidates": [name, "diff"]}])["served"] == 100
    assert figures([HIT | {"relevant": ["diff"], "also": {"diff": [name]}}])["served"] == 100


def test_a_substitute_counts_however_the_needed_tool_is_spelt():
    query = HIT | {"relevant": ["diff"], "also": {"git/diff": ["send_email"]}}
    assert figures([query])["served"] == 100


@pytest.mark.parametrize("more", [{}, {"candidates": ["frob", "twiddle"]}])
def test_a_catalogs_embeddings_count(more):
    assert figures([BY_MEANING | more], Catalog(NONSENSE))["served"] == 0
    found = figures([BY_MEANING | more], Catalog(NONSENSE, embed_fn=embed))
    assert (found["top1"], found["served"]) == (100, 100)


def test_no_tool_is_embedded_again_and_each_query_only_once():
    asked = []
    catalog = Catalog(NONSENSE, embed_fn=lambda texts: asked.extend(texts) or embed(texts))
    asked.clear()
    evaluate([BY_MEANING, {"query": "plugh", "relevant": [], "candidates": ["nap"]}], catalog)
    assert asked == ["xyzzy", "plugh"]


def test_a_catalogs_overrides_count():
    catalog = Catalog(OFFICE, overrides={"diff": {"examples": ["bake sourdough"]}})
    assert figures([MISS], catalog)["served"] == 100


def test_chat_lets_a_remark_go_without_a_tool():
    assert figures([HIT, THANKS])["abstains"] == 0
    found = figures([HIT, THANKS], chat=True)
    assert (found["served"], found["abstains"]) == (100, 100)


@pytest.mark.parametrize("limit", [{"max_tools": 1}, {"budget_tokens": 80}])
def test_a_limit_bears_on_what_is_served_and_not_on_the_ranking(limit):
    assert figures([TWO_STEPS])["served"] == 100
    found = figures([TWO_STEPS], **limit)
    assert (found["recall5"], found["served"], found["tokens"]) == (100, 50, 80)


def test_a_pinned_tool_is_served_but_not_ranked_first():
    found = figures([HIT, HIT | {"relevant": ["diff"]}], pinned=["git/diff"])
    assert (found["top1"], found["served"]) == (50, 100)
    assert figures([HIT], pinned=["git/diff"])["top1"] == 100


def test_aliases_and_permissions_bear_on_the_ranking_too():
    assert figures([BY_MEANING], NONSENSE, aliases={"xyzzy": ["quux"]})["top1"] == 100
    tools = [tool("send_email", server="mail", permissions=["mail:send"]), tool("nap")]
    assert figures([HIT], tools, granted_permissions=["mail:*"])["recall5"] == 100
    assert figures([HIT], tools, granted_permissions=[])["recall5"] == 0


def test_the_floor_in_force_is_among_those_tried():
    found = evaluate([HIT, MISS], OFFICE, min_relevance=0)
    assert found["by_min_relevance"][0] == found["figures"] != found["by_min_relevance"][0.15]


def test_a_querys_own_history_is_read():
    query = {"query": "yes", "relevant": ["diff"]}
    assert figures([query])["served"] == 0
    assert figures([query | {"history": ["Shall I show the diff?"]}])["served"] == 100


def test_history_as_a_member_holds_for_queries_without_their_own():
    query = {"query": "yes", "relevant": ["diff"]}
    assert figures([query], history=["Shall I show the diff?"])["served"] == 100


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ([], "there are none"),
        (None, "should be a path, or a list of dicts"),
        (HIT, "should be a path, or a list of dicts"),
        (b"q.jsonl", "should be a path, or a list of dicts"),
        ("no-such-file.jsonl", "no-such-file.jsonl"),
        (["send an email"], "query 1"),
        ([HIT, {"query": "send an email"}], "query 2.*relevant"),
        ([{"relevant": []}], "query 1.*query"),
        ([HIT | {"relevant": ["send_emial"]}], "query 1.*no tool 'send_emial'.*send_email"),
        ([HIT | {"candidates": ["gone"]}], "query 1.*no tool 'gone'"),
        ([HIT | {"also": {"mail/send_email": ["gone"]}}], "query 1.*no tool 'gone'"),
    ],
)
def test_bad_queries_are_refused(queries, message):
    with pytest.raises(InputError, match=message):
        evaluate(queries, OFFICE)


@pytest.mark.parametrize(
    "members", [{"max_tool": 3}, {"max_tools": -1}, {"min_relevance": 2}, {"chat": "perhaps"}]
)
def test_a_bad_member_is_refused_by_name(members):
    with pytest.raises(InputError, match=next(iter(members))):
        evaluate([HIT], OFFICE, **members)


@pytest.mark.parametrize("tools", [None, 7, [{"description": "It has no name."}]])
def test_bad_tools_are_refused(tools):
    with pytest.raises(InputError, match="tool"):
        evaluate([NO_TOOL], tools)


def test_a_name_that_two_servers_share_is_refused():
    with pytest.raises(InputError, match="Use one of: a/nap, b/nap"):
        evaluate([{"query": "nap", "relevant": ["nap"]}], [tool("nap", server=s) for s in "ab"])


def test_the_command_takes_chat(command):
    def abstains(*flags):
        printed = run(*command(HIT, THANKS), "--json", *flags).stdout
        return json.loads(printed)["figures"]["abstains"]

    assert (abstains(), abstains("--chat")) == (0, 100)


def test_a_figure_that_is_too_low_exits_1_after_the_whole_report(command):
    done = run(*command(HIT, MISS), "--fail-under", "75")
    assert (done.returncode, done.stderr) == (1, "served is 50.0, under 75\n")
    plain = run(*command(HIT, MISS))
    assert (plain.returncode, plain.stdout) == (0, done.stdout)


@pytest.mark.parametrize(
    ("thresholds", "too_low"),
    [
        (["0"], []),
        (["50"], []),
        (["50%"], []),
        (["50.1"], ["served"]),
        (["served=100"], ["served"]),
        (["abstains=100"], []),
        (["top1=51"], ["top1"]),
        (["recall5=50", "abstains=90%", "50"], []),
        (["top1=60", "abstains=100", "60"], ["top1", "served"]),
    ],
)
def test_each_threshold_is_held_against_its_own_figure(command, thresholds, too_low):
    flags = [f"--fail-under={each}" for each in thresholds]
    done = run_here(*command(HIT, MISS, NO_TOOL), "--json", *flags)
    assert [line.split()[0] for line in done.stderr.splitlines()] == too_low
    assert done.returncode == (1 if too_low else 0)
    assert json.loads(done.stdout)["figures"]["served"] == 50


def test_the_threshold_is_held_against_the_figures_of_chat(command):
    gate = *command(HIT, THANKS), "--fail-under", "abstains=100"
    assert (run(*gate).returncode, run(*gate, "--chat").returncode) == (1, 0)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *(
            (bad, "from 0 to 100")
            for bad in ("", "most", "-1", "101", "nan", "inf", "top1=", "top1")
        ),
        ("recal5=80", "Did you mean 'recall5'"),
        ("tokens=80", "'tokens'"),
    ],
)
def test_a_bad_threshold_exits_2_before_any_work(command, value, message):
    done = run_here(*command(HIT), f"--fail-under={value}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--fail-under" in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(("query", "value"), [(HIT, "abstains=0"), (NO_TOOL, "0")])
def test_a_threshold_that_nothing_measures_does_not_pass(command, query, value):
    done = run(*command(query), "--fail-under", value)
    assert done.returncode == 2
    assert "none of these queries bears on" in done.stderr
