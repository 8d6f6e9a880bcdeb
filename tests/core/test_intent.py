"""Whether a request begins with a read or a change, and which thing it points at."""

import pytest

from mcp_router import Catalog, select_tools

from support import ids, tool

ORDERS = [
    tool("get_order", "Get an order."),
    tool("cancel_order", "Cancel an order."),
    tool("refund_order", "Refund an order."),
    tool("delete_order", "Delete an order."),
]
HINTED = [each | {"annotations": {"readOnlyHint": each["name"] == "get_order"}} for each in ORDERS]
WORK = Catalog(
    [
        tool("create_issue", "Create an issue.", "github"),
        tool("get_issue", "Get an issue.", "github"),
        tool("list_issues", "List the issues.", "github"),
        tool("update_issue", "Update an issue.", "github"),
        tool("get_pull_request", "Get a pull request.", "github"),
        tool("list_pull_requests", "List the pull requests.", "github"),
        tool("merge_pull_request", "Merge a pull request.", "github"),
        tool("get_issue", "Get an issue.", "gitlab"),
        tool("delete_issue", "Delete an issue.", "gitlab"),
        tool("fetch_url", "Fetch a URL.", "web"),
    ],
    phrasebook=False,
)


def first(query, tools=WORK):
    return ids(select_tools(query, tools))[0]


@pytest.mark.parametrize("tools", [ORDERS, HINTED], ids=["by name", "by hints"])
class TestAnOrder:
    @pytest.mark.parametrize(
        "query",
        [
            "was order 5512 cancelled?",
            "has order 7730 been refunded yet?",
            "did somebody delete order 7730?",
        ],
    )
    def test_a_question_about_an_action_gets_the_tool_that_reads(self, tools, query):
        assert first(query, tools) == "get_order"

    @pytest.mark.parametrize(
        ("query", "wanted"),
        [
            ("could you cancel order 5512?", "cancel_order"),
            ("would you refund order 7730?", "refund_order"),
            ("delete order 7730", "delete_order"),
        ],
    )
    def test_a_request_gets_the_action_even_with_a_question_mark(self, tools, query, wanted):
        assert first(query, tools) == wanted


def test_a_question_is_about_what_its_verb_acts_on():
    assert first("has 6140 been merged?") == "github/get_pull_request"


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("fix https://github.com/acme/shop/issues/12", "github/get_issue"),
        ("fix https://gitlab.com/acme/shop/-/issues/12", "gitlab/get_issue"),
        ("thoughts on https://github.com/acme/shop/pull/61?", "github/get_pull_request"),
    ],
)
def test_a_link_says_which_server_and_which_thing(query, wanted):
    assert first(query) == wanted


def test_a_link_to_no_servers_product_is_fetched():
    assert first("skim https://example.org/acme/issues/12") == "web/fetch_url"


@pytest.mark.parametrize(
    ("query", "wanted"), [("review PR 88", "get_pull_request"), ("let's do OPS-41", "get_issue")]
)
def test_a_reference_gets_the_tool_that_reads_that_one_thing(query, wanted):
    assert select_tools(query, WORK).selected[0].name == wanted


def test_reading_one_thing_beats_a_search_that_has_more_of_the_words():
    tools = [
        tool("search_issue", "Search for an issue by the words of the issue."),
        tool("get_issue", "Get one by its key."),
    ]
    assert first("an issue", tools) == "search_issue"
    assert first("let's do OPS-41", tools) == "get_issue"


def test_an_order_to_change_a_referenced_thing_is_still_an_order():
    assert first("merge PR 6140") == "github/merge_pull_request"


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("删除文件", "delete_file"),
        ("borra el archivo", "delete_file"),
        ("zeig mir die Datei", "show_file"),
        ("let me see the deleted file", "show_file"),
    ],
)
def test_a_deleting_tool_leads_only_when_it_is_asked_for(query, first):
    tools = [{"name": "delete_file"}, {"name": "show_file"}]
    assert select_tools(query, tools).selected[0].id == first


def test_to_add_numbers_changes_nothing():
    tools = [{"name": "add", "description": "Add two numbers."}, {"name": "echo"}]
    assert select_tools("sum of numbers", tools).selected[0].id == "add"
