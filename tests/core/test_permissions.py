"""What a user is granted, and patterns in permissions."""

import json

import pytest

from mcp_router import Catalog, InputError, explain, select_tools

from support import causes, ids, tool

CATALOG = Catalog(
    [
        tool("explain_invoice"),
        tool("get_invoice", permissions="billing:read"),
        tool("refund_invoice", permissions=["billing:read", "billing:write"]),
        tool("mail_invoice", permissions="mail:send"),
    ]
)


def competing(**members):
    answer = select_tools("invoice", CATALOG, min_relevance=0, **members)
    return {name.removesuffix("_invoice") for name in ids(answer)}


def test_none_checks_nothing():
    assert competing(granted_permissions=None) == {"explain", "get", "refund", "mail"}


@pytest.mark.parametrize("nothing", [[], (), ""])
def test_an_empty_grant_leaves_only_the_tools_that_need_nothing(nothing):
    assert competing(granted_permissions=nothing) == {"explain"}


@pytest.mark.parametrize(
    ("granted", "wanted"),
    [
        (["billing:read"], {"explain", "get"}),
        (["billing:write"], {"explain"}),
        ("Billing:Read, billing:write", {"explain", "get", "refund"}),
        (["billing"], {"explain"}),
    ],
)
def test_a_tool_competes_only_if_all_that_it_needs_is_granted(granted, wanted):
    assert competing(granted_permissions=granted) == wanted


@pytest.mark.parametrize(
    ("members", "wanted"),
    [
        ({"granted_permissions": "billing:*"}, {"explain", "get", "refund"}),
        ({"granted_permissions": "*:read"}, {"explain", "get"}),
        ({"forbidden_permissions": "billing:*"}, {"explain", "mail"}),
        ({"forbidden_permissions": "*:write"}, {"explain", "get", "mail"}),
        ({"required_permissions": "billing:*"}, {"get", "refund"}),
    ],
)
def test_a_permission_may_be_a_pattern(members, wanted):
    assert competing(**members) == wanted


def test_a_prohibition_outweighs_a_grant():
    found = competing(granted_permissions="*", forbidden_permissions="billing:write")
    assert found == {"explain", "get", "mail"}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"granted_permissions": "billing:read"}, "not_granted"),
        ({"forbidden_permissions": "billing:write"}, "forbidden_permissions"),
    ],
)
def test_a_tool_that_declares_a_pattern_needs_all_that_it_covers(members, cause):
    answer = select_tools("audit", [tool("audit", permissions="billing:*")], **members)
    assert causes(answer) == {"audit": cause}


@pytest.mark.parametrize(
    ("hints", "is_kept"),
    [
        ({"readOnlyHint": False}, False),
        ({"readOnlyHint": False, "destructiveHint": False}, True),
        ({}, True),
    ],
)
def test_a_tool_that_writes_is_destructive_unless_it_denies_that(hints, is_kept):
    tools = [tool("zorb", annotations=hints)]
    assert bool(ids(select_tools("zorb", tools, forbidden_permissions="destructive"))) is is_kept


NEEDS_AN_ID = {"properties": {"invoice_id": {}}, "required": ["invoice_id"]}


@pytest.mark.parametrize(
    ("query", "members"),
    [
        ("search_invoices", {}),
        ("search the invoices", {"budget_tokens": 99}),
        ("get the invoice", {}),
        ("hello", {"pinned": "search_invoices"}),
        ("get the invoice", {"failed_tool_id": "get_invoice"}),
    ],
    ids=["called by name", "over budget", "a look-up and a fallback", "pinned", "a replacement"],
)
def test_a_tool_that_is_not_granted_is_named_nowhere_but_among_the_rejected(query, members):
    tools = [
        tool("get_invoice", inputSchema=NEEDS_AN_ID, fallback_id="search_invoices"),
        tool("search_invoices", id="secret", permissions="audit", tokens=100),
    ]

    def answer(granted, **more):
        return select_tools(query, tools, granted_permissions=granted, **members, **more)

    assert "secret" in json.dumps(answer(["audit"], omit_rejected=True).to_dict())
    assert "secret" not in json.dumps(answer([], omit_rejected=True).to_dict())
    assert causes(answer([]))["secret"] == "not_granted"


def test_a_fallback_that_is_not_in_the_catalog_is_not_named_under_a_grant():
    tools = [tool("get_invoice", fallback_id="elsewhere")]
    assert select_tools("get the invoice", tools).fallback.id == "elsewhere"
    assert select_tools("get the invoice", tools, granted_permissions=[]).fallback is None


def test_the_winner_in_an_explanation_is_a_granted_tool():
    why = explain("refund the invoice", CATALOG, "refund_invoice", granted_permissions=[])
    assert (why.reason, why.rank, why.winner.id) == ("not_granted", None, "explain_invoice")


@pytest.mark.parametrize("granted", [True, {"billing:read": False}])
def test_a_grant_of_another_shape_is_refused(granted):
    with pytest.raises(InputError, match="granted_permissions"):
        competing(granted_permissions=granted)
