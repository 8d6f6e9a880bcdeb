"""Queries and tools that a ranking by words is apt to misread."""

import pytest

from mcp_router import Catalog, select_tools
from mcp_router.core.language.sentences import read_message, split_steps
from mcp_router.core.language.words import stems
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.document import Document

from support import OFFICE, ids, tool


def first(query, *tools, **members):
    return ids(select_tools(query, [*OFFICE, *tools], **members))[0]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("fetch https://example.com/docs/delete-file", "web/fetch_url"),
        ("fetch example.com/delete_file", "web/fetch_url"),
        ("read docs/delete_file.md", "files/read_file"),
        ("read ./scripts/delete_file", "files/read_file"),
        ("read C:\\scripts\\delete_file", "files/read_file"),
        ("send an email to delete_file@example.com", "mail/send_email"),
        ('post a message "delete_file is broken"', "chat/post_message"),
        ("post a message 'delete_file'", "chat/post_message"),
        ("post a message with `delete_file`", "files/delete_file"),
    ],
)
def test_a_name_in_an_address_or_a_quotation_is_payload(query, wanted):
    assert first(query) == wanted


@pytest.mark.parametrize(
    ("query", "description"),
    [
        ("get SHA-256", "Compute the SHA-256 digest of a text."),
        ("get SHA-256", "Compute a sha256 digest."),
        ("get USD/EUR", "The USD/EUR exchange rate."),
        ("get USD/EUR", "The rate between two currencies, such as EUR and USD."),
        ("get input/output", "Measure input and output."),
        ("get node.js", "The installed version of Node.js."),
    ],
)
def test_a_kind_never_replaces_words_that_a_tool_has(query, description):
    assert first(query, tool("right", description)) == "right"


def test_words_that_a_tool_has_apart_are_still_a_value():
    scattered = tool("apply", "Apply a YAML manifest to a cluster, or a config.")
    assert first("read config.yaml", scattered) == "files/read_file"


def test_a_word_that_only_excluded_tools_have_is_unmatched():
    hotel = tool("book_hotel", "Create a hotel booking.", scope="b")
    answer = select_tools("create a hotel booking", [*OFFICE, hotel])
    assert answer.reasons == ("unmatched:hotel,booking", "no_candidate")


@pytest.mark.parametrize(
    "fields",
    [
        {"title": "Warehouses"},
        {"annotations": {"title": "Warehouses"}},
        {
            "inputSchema": {
                "properties": {"where": {"$ref": "#/$defs/Place"}},
                "$defs": {"Place": {"properties": {"warehouse": {"$ref": "#/$defs/Place"}}}},
            }
        },
        {"name": "listwarehouses"},
        {"name": "getallwarehousestock"},
    ],
)
def test_every_word_of_a_tool_is_indexed(fields):
    assert first("warehouses", {"id": "right"} | fields) == "right"


def test_a_version_in_a_name_says_nothing():
    tools = [tool("coupon_images.create"), tool("coupons_v2.create")]
    assert first("create a coupon", *tools) == "coupons_v2.create"


@pytest.mark.parametrize(
    "notice",
    ["DEPRECATED: use read_text_file.", "(Deprecated)", "This tool is deprecated.", "Deprecated."],
)
def test_a_deprecated_tool_gives_way_to_its_successor(notice):
    tools = [
        tool("read_file", f"Read the contents of a file as text. {notice}"),
        tool("read_text_file", "Read the contents of a file as text, in any of several encodings."),
    ]
    assert ids(select_tools("read a source file", tools))[0] == "read_text_file"
    assert ids(select_tools("read_file", tools))[0] == "read_file"


def test_a_tool_about_deprecation_is_not_deprecated():
    assert not Document(ToolProfile(id="a", description="List the deprecated APIs.")).deprecated


def test_one_chinese_tool_is_found_among_a_hundred_english_ones():
    english = [tool(f"gadget_{number}", f"Spin widget {number}.") for number in range(100)]
    assert ids(select_tools("明天天气怎么样", [*english, tool("t", "查询城市天气")])) == ["t"]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("タスク", ["task"]),
        ("ブログ", ["blog"]),
        ("ログ", ["log"]),
        ("スクリーンショットを撮って", ["screenshot"]),
        ("カタログ", []),
        ("スクリプト", []),
    ],
)
def test_a_loanword_is_translated_whole(query, wanted):
    tools = [{"id": word, "name": f"get_{word}"} for word in ("task", "blog", "log", "screenshot")]
    assert ids(select_tools(query, tools))[:1] == wanted


@pytest.mark.parametrize("writers", [12, 200])
def test_the_one_reader_is_not_lost_among_like_writers(writers):
    tools = [
        tool(f"invoice_{number}", "Invoices.", annotations={"readOnlyHint": number == 999})
        for number in (*range(100, 100 + writers), 999)
    ]
    assert ids(select_tools("which invoices are late", tools))[0] == "invoice_999"


@pytest.mark.parametrize(
    ("query", "steps"),
    [
        ("email Dr. Lee", 1),
        ("list files, e.g. logs", 1),
        ("email J. Lee in the U.S. office", 1),
        ("email Lee. List files", 2),
    ],
)
def test_an_abbreviation_ends_no_step(query, steps):
    assert len(split_steps(read_message(query).chunks)) == steps


@pytest.mark.parametrize("word", ["SES", "ses", "MIT", "WHO", "IT"])
def test_an_acronym_is_no_stopword(word):
    tools = [tool("a", "Send with SNS."), tool("b", f"Send with {word.upper()}.")]
    assert ids(select_tools(f"send with {word}", tools))[0] == "b"


def test_a_foreign_query_and_a_shouted_one_lose_their_stopwords():
    catalog = Catalog(OFFICE, phrasebook=False)
    for query in ("supprime le zorb de la liste", "DELETE THE ZORB FROM IT"):
        [reason] = select_tools(query, catalog, scope="empty").reasons[:1]
        assert not {"le", "de", "la", "the", "it"} & set(reason.partition(":")[2].split(","))


def test_a_long_run_of_combining_marks_is_normalised_in_slices(monkeypatch):
    from mcp_router.core.language import words

    sizes, normalize = [], words.normalize
    monkeypatch.setattr(words, "normalize", lambda f, t: sizes.append(len(t)) or normalize(f, t))
    assert stems("cafe" + "\u0315\u0316" * 15_000) == stems("café")
    assert max(sizes) <= 256
