import json
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mcp_router import Catalog, explain, select_tools

from support import causes, ids, parts_of

WORDS = "read write file folder issue ticket search send email then and , get_file tool_1 /a/b.txt"
texts = st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join)
tool_ids = st.sampled_from([f"tool_{number}" for number in range(20)])
permissions = st.lists(st.sampled_from(["a", "A", "b", "c"]), max_size=2)
tool = st.fixed_dictionaries(
    {"id": tool_ids, "description": texts, "tokens": st.integers(0, 400)},
    optional={
        "name": st.sampled_from(["get_file", "send_email", "search"]),
        "server": st.sampled_from(["one", "two"]),
        "permissions": permissions,
        "enabled": st.booleans(),
        "scope": st.sampled_from(["default", "other"]),
        "fallback_id": tool_ids,
    },
)
catalogs = st.lists(tool, max_size=20)
distinct_catalogs = st.lists(tool, max_size=20, unique_by=lambda tool: tool["id"])
calls = st.fixed_dictionaries(
    {"query": texts, "max_tools": st.integers(1, 5), "budget_tokens": st.integers(1, 900)},
    optional={
        "min_relevance": st.sampled_from([0, 0.01, 0.15, 0.6, 1]),
        "required_permissions": permissions,
        "forbidden_permissions": permissions,
        "failed_tool_id": tool_ids,
        "no_fallback": st.booleans(),
    },
)


@given(catalogs, calls)
def test_the_ceilings_are_never_exceeded(tools, call):
    answer = select_tools(tools=tools, **call)
    assert len(answer.selected) <= call["max_tools"]
    assert sum(choice.tokens for choice in answer.selected) == answer.total_tokens
    assert answer.total_tokens <= call["budget_tokens"]


@given(distinct_catalogs, calls)
def test_no_query_brings_in_a_tool_that_policy_excludes(tools, call):
    def lower(names):
        return {name.lower() for name in names or ()}

    excluded = {
        tool["id"]
        for tool in tools
        if not tool.get("enabled", True)
        or tool.get("scope") == "other"
        or tool["id"] == call.get("failed_tool_id")
        or lower(call.get("required_permissions")) - lower(tool.get("permissions"))
        or lower(call.get("forbidden_permissions")) & lower(tool.get("permissions"))
    }
    for query in (call["query"], " ".join(sorted(excluded))):
        answer = select_tools(tools=tools, **call | {"query": query})
        assert not excluded & {*ids(answer), answer.fallback and answer.fallback.id}


@given(catalogs, calls)
def test_every_tool_is_selected_or_rejected_exactly_once(tools, call):
    answer = select_tools(tools=tools, **call)
    seen = Counter(item.id for item in (*answer.selected, *answer.rejected))
    assert seen == Counter(tool["id"] for tool in tools)


@given(distinct_catalogs, calls, st.randoms())
def test_the_order_of_tools_does_not_matter(tools, call, random):
    shuffled = random.sample(tools, len(tools))
    one, other = (json.dumps(select_tools(tools=t, **call).to_dict()) for t in (tools, shuffled))
    assert one == other


@given(catalogs, calls)
@example([{"id": "a", "description": "read read"}], {"query": "read", "min_relevance": 1})
@example([{"id": "a", "description": "read read read b_1"}, {"id": "b_1"}], {"query": "read b_1"})
def test_omitting_rejections_changes_nothing_else(tools, call):
    whole = select_tools(tools=tools, **call).to_dict()
    del whole["rejected"]
    assert select_tools(tools=tools, omit_rejected=True, **call).to_dict() == whole


@given(catalogs, calls)
def test_scores_order_the_answer(tools, call):
    order = [(-choice.score, choice.id) for choice in select_tools(tools=tools, **call).selected]
    assert order == sorted(order)
    assert all(0 <= -score <= 1 for score, _ in order)


@given(st.text(), st.text(), st.text())
def test_any_text_gets_an_answer(query, name, description):
    tools = [{"id": "only", "name": name, "description": description}]
    answer = select_tools(query, tools, aliases={name: [query.replace("[", "").replace("{", "")]})
    assert len(answer.selected) + len(answer.rejected) == 1


@given(distinct_catalogs, calls, st.lists(texts, max_size=2), st.lists(tool_ids, max_size=1))
def test_the_parts_make_up_the_score(tools, call, history, used):
    call |= {"history": history, "used": used}
    answer = select_tools(tools=tools, **call)
    scores = {choice.id: (choice.score, choice.relevance) for choice in answer.selected}
    for tool in tools[:4]:
        why = explain(tools=tools, tool_id=tool["id"], **call)
        assert parts_of(why) == pytest.approx(why.score, abs=1e-4)
        assert why.reason == causes(answer).get(why.id)
        assert why.reason or (why.score, why.relevance) == scores[why.id]


@given(distinct_catalogs, calls)
def test_a_tool_that_policy_excludes_might_as_well_be_absent(tools, call):
    def answer(tools):
        found = select_tools(tools=Catalog(tools, phrasebook=False), **call)
        return found.selected, found.reasons

    present = [tool for tool in tools if tool.get("scope") != "other"]
    call.pop("failed_tool_id", None)  # an absent tool has no declared fallback
    assert answer(tools) == answer(present)


@given(catalogs, calls, st.lists(tool_ids, max_size=4), st.sampled_from(["schema", "signature"]))
def test_pins_and_signatures_stay_within_policy_and_the_ceilings(tools, call, pinned, detail):
    answer = select_tools(tools=tools, **call, pinned=pinned, detail=detail)
    assert len(answer.selected) <= call["max_tools"]
    assert sum(choice.tokens for choice in answer.selected) <= call["budget_tokens"]
    assert len(answer.selected) + len(answer.rejected) == len(tools)
    ruled_out = causes(select_tools(tools=tools, **call)).items()
    competing = ("low_relevance", "max_tools", "budget", "other_job", "duplicate_input")
    assert not {tool for tool, cause in ruled_out if cause not in competing} & set(ids(answer))


@given(distinct_catalogs, texts)
def test_with_no_floor_every_competing_tool_is_ranked_once_in_order(tools, query):
    answer = select_tools(query, tools, min_relevance=0, max_tools=99, budget_tokens=10**6)
    assert {rejection.reason for rejection in answer.rejected} <= {"disabled", "out_of_scope"}
    order = [(-choice.score, choice.id) for choice in answer.selected]
    assert order == sorted(set(order))


@given(distinct_catalogs, calls)
def test_the_fallback_that_is_previewed_is_what_a_retry_gives(tools, call):
    call.pop("failed_tool_id", None)
    answer = select_tools(tools=tools, **call)
    preview = answer.fallback
    if answer.selected and not (preview and preview.reasons == ("not_in_catalog",)):
        retry = select_tools(tools=tools, **call, failed_tool_id=answer.selected[0].id)
        assert ids(retry) == ([preview.id] if preview else [])
