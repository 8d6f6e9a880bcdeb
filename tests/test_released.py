"""What a release promised still holds."""

import pytest

from mcp_router import Catalog
from mcp_router.files.config import section_of
from mcp_router.files.reader import read_document
from mcp_router.files.settings import read_settings
from mcp_router.quality.cases import read_cases
from mcp_router.servers.options import read_options

from support import ROOT
from surface import surface


def test_every_name_argument_default_flag_and_member_is_still_there():
    released = (ROOT / "tests" / "released.txt").read_text(encoding="utf-8").splitlines()
    assert set(released) - surface() == set()


def test_a_config_of_version_1_opens_whole(write):
    cell = {"enabled": True, "max_tools": 2, "budget_tokens": 9, "min_relevance": 0.5}
    cell |= {"omit_rejected": True, "extra_stopwords": ["a"], "aliases": {"a": ["b"]}}
    router = {"strategy": "groups", "max_tools": 3, "budget_tokens": 4, "groups": {"g": ["a"]}}
    router |= {"active_groups": ["g"], "compact_schemas": True, "exclude_tools": ["b"]}
    router |= {"start_timeout": 5, "call_timeout": 6}
    file = write("c.json", {"mcp-router": cell | {"catalog": ["s"]}, "tool-router": router})
    settings = read_settings(section_of(read_document(file), file, "mcp-router"))
    assert settings.model_dump(mode="json").items() >= cell.items()
    assert settings.catalog == (str(file.parent / "s"),)
    assert read_options(read_document(file), file).model_dump(mode="json").items() >= router.items()


def test_a_snapshot_and_labelled_queries_of_version_1_open_whole(write):
    tool = {"name": "a", "server": "My Wiki", "inputSchema": {"type": "object"}, "title": "A"}
    catalog = Catalog.load(write("my_wiki-1234abcd.json", {"tools": [tool]}))
    assert catalog["My Wiki/a"].input_schema == tool["inputSchema"]
    ids = ["My Wiki/a"]
    line = {"query": "q", "relevant": ids, "also": {ids[0]: ids}, "candidates": ids}
    ignored = {"kind": 7, "history": "unknown", "used": {"times": 1}}
    [case] = read_cases(write("q.jsonl", line | ignored), catalog)
    assert case.model_dump(mode="json").items() >= line.items()
    with pytest.warns(UserWarning, match="ignored in the queries: used"):
        assert case.conversation() == {}
