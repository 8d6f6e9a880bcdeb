"""Who gets a place under the two ceilings, and what happens to a best tool that is too large."""

import pytest

from mcp_router import Catalog, ToolProfile, select_tools
from mcp_router.catalog import index_of
from mcp_router.core.request import Request
from mcp_router.core.select import select
from mcp_router.core.wording import selection_of

from support import causes, ids, tool

SCHEMA = {"properties": {"title": {"type": "string"}}}
CREATE = tool("create_page", "Create a page.", inputSchema=SCHEMA, tokens=900)
MOVE = tool("move_page", "Move a page that was created earlier.", inputSchema=SCHEMA)
SEND = tool("send_email", "Send an email.")


def shortened(query, tools, **members):
    """The answer where it carries the tools' definitions."""
    index = index_of(Catalog(tools, phrasebook=False))
    return selection_of(select(Request(query=query, **members), index, may_shorten=True))


def test_a_tool_that_exactly_fills_the_budget_is_kept():
    assert ids(select_tools("create a page", [CREATE], budget_tokens=900)) == ["create_page"]
    assert ids(select_tools("create a page", [CREATE], budget_tokens=899)) == []


def test_a_tool_that_exactly_fills_what_is_left_is_kept():
    query, tools = "send an email, then create a page", [CREATE, SEND | {"tokens": 50}]
    assert select_tools(query, tools, budget_tokens=950).total_tokens == 950
    assert causes(select_tools(query, tools, budget_tokens=949)) == {"create_page": "budget"}


def test_a_fallback_that_exactly_fills_the_budget_is_previewed():
    tools = [CREATE, SEND | {"fallback_id": "create_page"}]
    assert select_tools("send Ida an email", tools, budget_tokens=900).fallback.id == "create_page"
    assert select_tools("send Ida an email", tools, budget_tokens=899).fallback is None


@pytest.mark.parametrize("ceiling", [{"max_tools": 2}, {"budget_tokens": 160}])
def test_a_weaker_steps_best_tool_keeps_its_turn_before_any_second_best(ceiling):
    twins = [tool("read_text_file", "Read a local text file.", server) for server in ("x", "y")]
    answer = select_tools("Read a local text file. Send an email.", [*twins, SEND], **ceiling)
    assert ids(answer) == ["x/read_text_file", "send_email"]


class TestABestToolOverTheBudget:
    def test_it_is_named_with_its_cost_and_no_other_action_takes_its_place(self):
        assert "move_page" in ids(select_tools("create a new page", [MOVE]))
        answer = select_tools("create a new page", [CREATE, MOVE], min_relevance=0.01)
        assert answer.decision == "abstain"
        assert answer.reasons == ("best_over_budget:create_page:tokens=900", "no_candidate")
        assert causes(answer) == {"create_page": "budget", "move_page": "other_job"}

    def test_a_tool_with_the_same_job_takes_its_place(self):
        small = tool("add_page", "Add a page.")
        answer = select_tools("create a new page", [CREATE, MOVE, small], min_relevance=0.01)
        assert (ids(answer), answer.reasons[0]) == (["add_page"], "next_best")

    def test_the_other_steps_are_still_answered(self):
        second = tool("send_draft", "Send the draft of an email.")
        query = "create a page, then send an email"
        answer = select_tools(query, [CREATE, MOVE, SEND, second], min_relevance=0.01)
        assert ids(answer) == ["send_email", "send_draft"]
        assert "best_over_budget:create_page:tokens=900" in answer.reasons

    def test_it_is_given_as_its_signature_where_the_answer_carries_definitions(self):
        answer = shortened("create a new page", [CREATE, MOVE])
        best = answer.selected[0]
        assert (best.signature, best.tokens) == ("create_page(title?: string) Create a page.", 11)
        assert answer.reasons[0] == "best_match"

    def test_it_is_named_with_its_full_cost_if_its_signature_is_too_large_as_well(self):
        answer = shortened("create a new page", [CREATE], budget_tokens=10)
        assert answer.reasons == ("best_over_budget:create_page:tokens=900", "no_candidate")

    def test_it_has_no_signature_to_give_without_a_schema(self):
        answer = shortened("create a new page", [tool("create_page", tokens=900)])
        assert causes(answer) == {"create_page": "budget"}


def test_a_best_tool_that_exactly_fits_is_not_shortened():
    [choice] = shortened("create a new page", [CREATE], budget_tokens=900).selected
    assert (choice.signature, choice.tokens) == (None, 900)


def test_a_second_best_tool_is_not_shortened():
    answer = shortened("move that page", [CREATE, MOVE], min_relevance=0)
    assert (ids(answer), causes(answer)) == (["move_page"], {"create_page": "budget"})


def test_the_cost_of_a_tool_without_a_schema_grows_with_its_description():
    short, long, longer = (
        ToolProfile(id="a", description="word " * count).tokens for count in (1, 500, 5_000)
    )
    assert short == 80
    assert (long, longer) == pytest.approx((2_500 / 4, 25_000 / 4), abs=20)
