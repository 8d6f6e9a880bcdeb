"""A tool that requires an id comes with the tool that finds one."""

import pytest

from mcp_router import Catalog, explain, select_tools

from support import ids, parts_of, tool


def needing(name, server, *required, **fields):
    schema = {"properties": {name: {} for name in required}, "required": [*required]}
    return tool(name, name.replace("_", " "), server, inputSchema=schema, **fields)


TOOLS = [
    needing("post_message", "chat", "channel_id", "text"),
    needing("list_channels", "chat", permissions="read"),
    needing("list_users", "chat"),
    needing("list_channel_members", "chat", "channel_id"),
    needing("list_channels", "radio"),
    needing("archive_page", "wiki", "pageId"),
    needing("search", "wiki", "query"),
    needing("cancel_order", "shop", "id"),
    needing("find_orders", "shop"),
    needing("send_fax", "office", "number"),
    needing("list_numbers", "office"),
]
CATALOG = Catalog(TOOLS, phrasebook=False)


@pytest.mark.parametrize(
    ("query", "wanted", "look_up"),
    [
        ("post a message", "chat/post_message", "chat/list_channels"),
        ("archive that page", "wiki/archive_page", "wiki/search"),
        ("cancel the order", "shop/cancel_order", "shop/find_orders"),
    ],
)
def test_it_comes_right_after_the_tool_and_says_why(query, wanted, look_up):
    best, second, *_ = select_tools(query, CATALOG).selected
    assert (best.id, second.id) == (wanted, look_up)
    assert f"look_up_for:{wanted}" in second.reasons
    why = explain(query, CATALOG, look_up)
    assert (why.rank, why.look_up_for) == (2, wanted)
    assert parts_of(why) == pytest.approx(why.score, abs=1e-4)


@pytest.mark.parametrize(
    ("query", "members", "wanted"),
    [
        ("post a message to C04ABC123", {}, "chat/post_message"),
        ("post a message", {"forbidden_permissions": "read"}, "chat/post_message"),
        ("post a message", {"max_tools": 1}, "chat/post_message"),
        ("send a fax", {}, "office/send_fax"),
    ],
)
def test_it_is_left_out_if_it_is_not_needed_or_not_allowed(query, members, wanted):
    assert ids(select_tools(query, CATALOG, **members)) == [wanted]


def test_a_look_up_is_no_fallback():
    assert select_tools("post a message", CATALOG).fallback is None
