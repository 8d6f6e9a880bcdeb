"""The caveat for a query that names a product which no tool is for."""

import pytest

from mcp_router import Catalog, select_tools

from support import ids, tool

GITHUB = [tool("create_issue", "Create an issue in a repository.", "github")]


def absent(query, tools, **members):
    answer = select_tools(query, tools, **members)
    assert answer.selected
    return [reason for reason in answer.reasons if reason.startswith("not_connected:")]


def test_another_products_tool_comes_with_a_caveat():
    assert ids(select_tools("linear create issue", GITHUB)) == ["github/create_issue"]
    assert absent("linear create issue", GITHUB) == ["not_connected:Linear"]


@pytest.mark.parametrize(
    "linear",
    [tool("create_issue", server="linear"), tool("create_issue", "Create one in Linear.", "work")],
)
def test_there_is_none_if_a_tool_is_for_the_product(linear):
    assert absent("linear create issue", [*GITHUB, linear]) == []


def test_a_product_whose_tools_are_not_granted_is_absent():
    tools = [*GITHUB, tool("create_issue", server="linear", permissions="linear")]
    assert absent("linear create issue", tools, granted_permissions=[]) == ["not_connected:Linear"]


def test_a_plain_word_is_no_product_where_the_thing_is_not_that_products():
    tools = [tool("fit_regression", "Fit a regression to points.")]
    assert absent("fit a linear regression", tools) == []


def test_there_is_none_without_the_phrasebook():
    assert absent("linear create issue", Catalog(GITHUB, phrasebook=False)) == []
