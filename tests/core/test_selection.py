import inspect
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from mcp_router import Catalog, InputError, ToolProfile, explain, select_tools
from mcp_router.core.request import Request

from support import OFFICE, causes, ids

READ = {
    "id": "filesystem_read",
    "description": "Read local files.",
    "tags": ["files", "read"],
    "tokens": 80,
    "permissions": ["read_files"],
    "fallback_id": "docs_search",
}
SEARCH = {
    "id": "github_search",
    "description": "Search GitHub issues.",
    "tokens": 120,
    "permissions": ["read_github"],
}


def reader(tool_id, **fields):
    return {"id": tool_id, "description": "Read local files.", **fields}


def test_the_contract_example():
    query = "read a local file, then search GitHub issues"
    answer = select_tools(query, [READ, SEARCH], max_tools=1, budget_tokens=250).to_dict()
    assert 0 < answer["selected"][0].pop("score") <= 1
    relevance = answer["selected"][0].pop("relevance")
    assert 0.5 < relevance <= 1
    reasons = [f"relevance={relevance:.2f}", "tokens=80", "efficiency=0.56", "max_calls=8"]
    assert answer == {
        "decision": "select",
        "selected": [
            {
                "id": "filesystem_read",
                "name": "filesystem_read",
                "server": "",
                "tokens": 80,
                "reasons": reasons,
                "matched": {"read": "read", "local": "local", "file": "files"},
                "permissions": ["read_files"],
                "max_calls": 8,
            }
        ],
        "fallback": {"id": "docs_search", "reasons": ["not_in_catalog"]},
        "total_tokens": 80,
        "reasons": ["best_match", *reasons],
        "rejected": [{"id": "github_search", "reason": "max_tools"}],
    }


def test_each_tool_gets_the_first_cause_that_applies():
    tools = [
        reader("a", permissions="Read", tokens=10),
        reader("a", scope="other"),
        reader("scoped", namespace="other", enabled=False),
        reader("off", enabled=False),
        reader("failed"),
        reader("lacking", permissions="net"),
        reader("risky", permissions="read, NET"),
        {"id": "kettle", "permissions": "read", "tokens": 9_000},
        reader("second", permissions="read", tokens=9_000),
    ]
    policy = {"required_permissions": ["READ"], "forbidden_permissions": ["net"]}
    answer = select_tools("read local files", tools, failed_tool_id="failed", **policy)
    assert ids(answer) == ["a"]
    assert causes(answer) == {
        "a": "duplicate_input",
        "scoped": "out_of_scope",
        "off": "disabled",
        "failed": "already_failed",
        "lacking": "missing_permissions",
        "risky": "forbidden_permissions",
        "kettle": "low_relevance",
        "second": "max_tools",
    }


def test_an_excluded_tool_does_not_push_the_others_under_the_floor():
    tools = [
        {"id": "read_local_text_file", "description": "Read a local text file.", "enabled": False},
        {"id": "cat", "description": "Print a text file."},
    ]
    assert ids(select_tools("read a local text file", tools)) == ["cat"]


def test_a_tool_too_large_is_skipped_and_the_answer_says_so():
    tools = [reader("read_files", tokens=900), reader("small")]
    answer = select_tools("read local files", tools)
    assert (ids(answer), causes(answer)) == (["small"], {"read_files": "budget"})
    assert answer.reasons[0] == "next_best"
    assert "best_over_budget:read_files:tokens=900" in answer.reasons
    alone = select_tools("read local files", tools[:1])
    assert alone.reasons == ("best_over_budget:read_files:tokens=900", "no_candidate")


def test_cheapness_decides_only_near_ties():
    twins = [reader("dear", name="x", tokens=300), reader("thrifty", name="x", tokens=20)]
    assert ids(select_tools("read local files", twins)) == ["thrifty", "dear"]
    unlike = [
        reader("read_file", tokens=700),
        {"id": "zip", "description": "Zip files", "tokens": 1},
    ]
    assert ids(select_tools("read a file", unlike))[0] == "read_file"


def test_ties_go_by_id():
    twins = [reader("b", name="x"), reader("a", name="x")]
    assert ids(select_tools("read local files", twins)) == ["a", "b"]


@pytest.mark.parametrize(("query", "tools"), [("", [READ]), ("the of", [READ]), ("read", [])])
def test_nothing_to_go_on_abstains(query, tools):
    answer = select_tools(query, tools).to_dict()
    assert (answer["decision"], answer["abstain_reason"]) == ("abstain", "no_candidate")
    assert (answer["selected"], answer["fallback"], answer["total_tokens"]) == ([], None, 0)


def test_a_floor_of_zero_is_no_floor():
    assert len(select_tools("zzz", [READ, SEARCH], min_relevance=0).selected) == 2


def test_omit_rejected_leaves_the_member_out():
    assert "rejected" not in select_tools("read", [READ, SEARCH], omit_rejected=True).to_dict()


class TestFallback:
    BACKUP = ToolProfile(id="docs_search", description="Look things up.")

    def test_the_declared_one_is_previewed_whatever_its_relevance(self):
        answer = select_tools("read local files", [READ, self.BACKUP, reader("other")])
        assert answer.fallback.id == "docs_search"

    @pytest.mark.parametrize("flaw", [{"enabled": False}, {"tokens": 801}, {"scope": "other"}])
    def test_a_declared_one_that_cannot_be_used_gives_way(self, flaw):
        tools = [READ, {"id": "docs_search", **flaw}, reader("other")]
        assert select_tools("read local files", tools).fallback.id == "other"
        assert ids(select_tools("read local files", tools, failed_tool_id=READ["id"])) == ["other"]

    def test_an_absent_one_is_not_shown_under_permission_constraints(self):
        assert select_tools("read local files", [READ], forbidden_permissions="x").fallback is None

    def test_a_failed_tool_gets_one_replacement(self):
        tools = [READ, self.BACKUP, reader("other")]
        answer = select_tools("read local files", tools, failed_tool_id="filesystem_read")
        assert (answer.decision, ids(answer)) == ("fallback", ["docs_search"])
        assert answer.reasons[:2] == ("failed:filesystem_read", "bounded_fallback")
        assert causes(answer) == {"filesystem_read": "already_failed", "other": "max_tools"}

    def test_an_absent_one_is_never_selected(self):
        answer = select_tools("read local files", [READ, SEARCH], failed_tool_id="filesystem_read")
        assert answer.abstain_reason == "no_fallback"

    def test_no_fallback_means_no_preview_and_no_replacement(self):
        tools = [READ, self.BACKUP]
        assert select_tools("read local files", tools, no_fallback=True).fallback is None
        answer = select_tools("read", tools, failed_tool_id="filesystem_read", no_fallback=True)
        assert answer.abstain_reason == "fallback_disabled"

    def test_a_cycle_is_one_hop(self):
        tools = [{"id": "a", "fallback_id": "b"}, {"id": "b", "fallback_id": "a"}]
        assert ids(select_tools("x", tools, failed_tool_id="a")) == ["b"]
        own = [{"id": "a", "fallback_id": "a"}]
        assert select_tools("x", own, failed_tool_id="a").decision == "abstain"

    def test_tools_of_one_server_know_each_other_by_name(self):
        tools = [{"name": "a", "server": "s", "fallback_id": "b"}, {"name": "b", "server": "s"}]
        assert ids(select_tools("x", tools, failed_tool_id="s/a")) == ["s/b"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"max_tools": 0}, r"max_tools: should be a whole number, 1 or more \(got 0\)"),
        ({"budget_tokens": 1.5}, "budget_tokens: should be a whole number"),
        ({"min_relevance": True}, "min_relevance: should be a number from 0.0 to 1.0"),
        ({"forbidden_permissions": {"a": 1}}, "forbidden_permissions: should be a list"),
        ({"query": "x" * 32_001}, "query: .* at most 32000 characters"),
        ({"query": None}, "query is required"),
        ({"tools": "tools.json"}, "tools: should be a list of tools"),
        ({"tools": [{"id": "a"}] * 100_001}, "limit of 100,000 tools"),
    ],
)
def test_bad_input_names_the_member(members, message):
    with pytest.raises(InputError, match=message):
        select_tools(**{"query": "read", "tools": [READ], **members})


def test_the_keywords_are_the_members_of_a_call():
    keywords = inspect.signature(select_tools).parameters
    assert set(keywords) == {*Request.model_fields, "tools"}
    defaults = {name: p.default for name, p in keywords.items() if p.kind is p.KEYWORD_ONLY}
    assert Request(query="q", **defaults) == Request(query="q")


def test_an_answer_is_frozen_and_short_in_a_repl():
    answer = select_tools("send an email", OFFICE)
    assert "mail/send_email" in repr(answer)
    assert repr(answer).count("Rejection(") == 3
    with pytest.raises(ValidationError):
        answer.decision = "abstain"


def test_output_is_the_same_under_any_hash_seed():
    code = (
        "import json, sys; from mcp_router import select_tools;"
        "query = 'save the notes to a folder, then open a tiket and mail jo@example.com';"
        "print(json.dumps(select_tools(query, json.load(sys.stdin)).to_dict()))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code],
            input=json.dumps(OFFICE).encode(),
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "123"
    }
    assert len(outputs) == 1


def test_threads_can_share_a_catalog():
    queries = [f"{tool['description']} word{number}" for number in range(8) for tool in OFFICE]
    shared, own = Catalog(OFFICE), Catalog(OFFICE)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda query: select_tools(query, shared), queries))
    assert answers == [select_tools(query, own) for query in queries]


class TestPinned:
    def test_pins_come_first_in_their_order_whatever_the_query(self):
        answer = select_tools("send an email", OFFICE, pinned=["git/diff", "gone", "git/commit"])
        assert ids(answer)[:3] == ["git/diff", "git/commit", "mail/send_email"]
        assert [("pinned" in choice.reasons) for choice in answer.selected[:3]] == [
            True,
            True,
            False,
        ]
        assert answer.reasons[0] == "best_match"
        assert answer.reasons[-1] == "pinned_not_in_catalog:gone"

    def test_where_nothing_fits_the_answer_says_so(self):
        answer = select_tools("sourdough", OFFICE, pinned="git/diff")
        assert (ids(answer), answer.reasons) == (
            ["git/diff"],
            ("pinned_only", "unmatched:sourdough"),
        )

    def test_policy_and_the_ceilings_hold(self):
        tools = [
            reader("off", enabled=False),
            reader("large", tokens=801),
            reader("a"),
            reader("b"),
        ]
        answer = select_tools("x", tools, pinned="off, large, a, b", max_tools=1)
        assert causes(answer) == {"off": "disabled", "large": "budget", "b": "max_tools"}


def test_a_signature_brings_a_large_tool_within_the_budget():
    schema = {"properties": {"title": {"type": "string"}}, "$comment": "x" * 4_000}
    tools = [{"name": "create_page", "description": "Create a page.", "inputSchema": schema}]
    assert select_tools("create a page", tools).decision == "abstain"
    [choice] = select_tools("create a page", tools, detail="signature").selected
    assert (choice.signature, choice.tokens) == ("create_page(title?: string) Create a page.", 11)


def test_a_failed_tool_is_replaced_within_its_own_step():
    tools = [
        {"name": "read_file", "description": "Read a file."},
        {"name": "cat", "description": "Print the contents of a file, to read it."},
        {"name": "send_email", "description": "Send an email."},
    ]
    retry = select_tools("read the file, then send an email", tools, failed_tool_id="read_file")
    assert ids(retry) == ["cat"]


@pytest.mark.parametrize("name", ["a/add", "a__add", "add"])
def test_every_argument_takes_every_spelling(name):
    tools = [{"server": "a", "name": "add"}, {"server": "a", "name": "add_up"}]
    assert "a/add" not in ids(
        select_tools("add", Catalog(tools, overrides={name: {"enabled": False}}))
    )
    assert ids(select_tools("zorb", tools, pinned=[name])) == ["a/add"]
    assert causes(select_tools("add", tools, failed_tool_id=name))["a/add"] == "already_failed"
    assert ids(select_tools("again", tools, used=[name]))[0] == "a/add"
    assert explain("add", tools, name).id == "a/add"
    declaring = [*tools, {"id": "zorb", "fallback_id": name}]
    assert select_tools("zorb", declaring).fallback.id == "a/add"


def test_a_pattern_for_bare_names_does_not_take_in_a_whole_server():
    tools = [{"server": "git", "name": "git_push"}, {"server": "git", "name": "diff"}]
    catalog = Catalog(tools, overrides={"git_*": {"enabled": False}})
    assert [each.name for each in catalog if each.enabled] == ["diff"]


def test_an_override_may_replace_a_description():
    tools = [{"name": "x1", "description": "Frobs.", "inputSchema": {"type": "object"}}]
    catalog = Catalog(tools, overrides={"x1": {"description": "Send an email to one person."}})
    assert ids(select_tools("send an email", catalog)) == ["x1"]
    assert catalog["x1"].tokens > Catalog(tools)["x1"].tokens


def test_overrides_that_match_nothing_get_one_warning():
    with pytest.warns(UserWarning, match="none of the 50 keys") as caught:
        Catalog([{"name": "a"}], overrides={f"other/{n}": {"examples": ["x"]} for n in range(50)})
    assert len(caught) == 1
