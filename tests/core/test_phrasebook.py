import re

import pytest

from mcp_router import Catalog, select_tools
from mcp_router.core.phrasebook import purpose
from mcp_router.core.phrasebook.pages import FOLDER, pages

from support import ids, tool

PAGES = {page.name: page for page in pages()}
LINE = re.compile(r"[\w.-]+: [^|]+(?: \| [^|]+){4}")


@pytest.mark.parametrize("file", sorted(FOLDER.iterdir()), ids=lambda file: file.name)
def test_the_format_of_a_page(file):
    assert re.fullmatch(r"[a-z0-9-]+\.txt", file.name)
    heading, *lines = file.read_text(encoding="ascii").splitlines()
    assert re.fullmatch(r"# [^:]+: .{10,100}", heading)
    for line in lines:
        assert LINE.fullmatch(line), f"should be a name and five examples: {line}"
    page = PAGES[file.stem]
    assert len(page.tools) == len(lines) > 0, "a tool is listed twice"
    for name in page.tools:
        assert len(set(page.examples(name))) == 5, name
        assert all(3 <= len(example.split()) <= 10 for example in page.examples(name)), name


def test_it_is_at_most_1_4_mb():
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) <= 1_400_000


def examples(tools, name):
    [found] = [each for each in Catalog(tools) if each.name.endswith(name)]
    return list(found.examples)


@pytest.mark.parametrize(
    ("server", "spelling"),
    [("gitlab", "{}"), ("work", "{}"), ("", "{}"), ("", "mcp__gl__{}"), ("x", "gitlab.{}")],
)
def test_a_server_is_known_by_any_name_and_behind_any_prefix(server, spelling):
    tools = [tool(spelling.format(name), server=server) for name in PAGES["gitlab"].tools]
    assert examples(tools, "merge_request") == PAGES["gitlab"].examples("create_merge_request")


def test_another_version_of_a_server_is_known():
    names = [name.removeprefix("slack_") for name in PAGES["slack"].tools][:5]
    tools = [tool(name, server="chat") for name in (*names, "pin_message", "set_topic")]
    assert examples(tools, "post_message") == PAGES["slack"].examples("slack_post_message")
    assert examples(tools, "set_topic") == []


def test_a_tool_alone_is_known_by_its_product():
    assert examples([tool("create_issue", "Create an issue in a GitHub repository.")], "issue")
    assert not examples([tool("create_issue", "Print this month's magazine.")], "issue")


@pytest.mark.parametrize("server", ["", "acme", "search", "db"])
@pytest.mark.parametrize("name", ["search", "query", "fetch", "click", "list"])
def test_a_generic_name_on_an_unknown_server_takes_nothing(server, name):
    tools = [tool(name, f"{name} the recipes of the canteen.", server), tool("cook", "", server)]
    assert examples(tools, name) == examples(tools[:1], name) == []


def test_a_renamed_server_still_answers_to_its_product():
    tools = [
        tool(name, server=server)
        for server, page in (("one", "github-legacy"), ("two", "gitlab"))
        for name in PAGES[page].tools
    ]
    assert ids(select_tools("fork it on GitLab", tools))[0] == "two/fork_repository"


def test_it_adds_to_a_tools_own_examples_and_can_be_turned_off():
    tools = [tool(name, server="t", examples=["mine"]) for name in PAGES["time"].tools]
    assert examples(tools, "convert_time") == ["mine", *PAGES["time"].examples("convert_time")]
    assert Catalog(tools, phrasebook=False)["t/convert_time"].examples == ("mine",)


def test_a_servers_purpose():
    assert purpose(PAGES["slack"].tools, "chat") == purpose([], "Slack")
    assert purpose([], "slack").startswith("Slack: ")
    assert purpose(["cook"], "slack") == purpose([], "acme") == ""
