import json

import pytest

from mcp_router import Catalog, InputError

TWO = [{"name": "a", "description": "First."}, {"name": "b", "enabled": False}]
LINES = "".join(json.dumps(tool) + "\n" for tool in TWO)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.jsonl", LINES),
        ("s.json", LINES),
        ("s.ndjson", ("// mine\n" + LINES).replace("}\n", "},\r\n\r\n").encode("utf-16")),
        ("s.jsonl", "\n".join(json.dumps({"id": 1, "result": {"tools": [t]}}) for t in TWO)),
        ("s.jsonl", json.dumps(TWO, indent=1)),
        ("s.yaml", "# mine\ntools:\n- {name: a, description: First.}\n- name: b\n  enabled: no"),
        (
            "s.YML",
            "- {name: a, description: First.}\n- {<<: {name: b}, disabled: on}",
        ),
        ("s.json", [{"functionDeclarations": TWO}]),
        ("s.json", {"functionDeclarations": TWO}),
        ("s.json", {"tools": [{"toolSpec": tool} for tool in TWO], "toolChoice": {"auto": {}}}),
    ],
)
def test_each_format_gives_the_same_catalog(write, name, content):
    assert list(Catalog.load(write(name, content))) == list(Catalog.load(write("s.json", TWO)))


def test_json_lines_with_one_line(write):
    assert [tool.id for tool in Catalog.load(write("s.jsonl", TWO[0]))] == ["s/a"]
    with pytest.raises(InputError, match="should be a list of tools"):
        Catalog.load(write("s.jsonl", {"jsonrpc": "2.0", "id": 1, "error": {}}))


def test_a_restriction_beside_the_list_holds_for_each_tool(write):
    tools = [{"type": "function", "function": {"name": "a", "permissions": "write"}}]
    [tool] = Catalog.load(write("s.json", {"disabled": True, "permissions": "net", "tools": tools}))
    assert (tool.id, tool.enabled, tool.permissions) == ("s/a", False, ("net", "write"))


@pytest.mark.parametrize(
    ("files", "servers"),
    [
        (["wiki/tools.json", "mail/tools.json"], ["mail", "wiki"]),
        (["wiki/dist/tools.json", "mail/dist/tools.jsonl"], ["mail", "wiki"]),
        (["old/wiki.json", "new/wiki.json"], ["new-wiki", "old-wiki"]),
        (["tools.json", "mail/tools.json"], ["mail", "tools"]),
        (["wiki/tools.json", "mail/tools.json", "wiki.json"], ["mail", "wiki-tools", "wiki"]),
        (["wiki/tools.json"], ["tools"]),
        (["wiki/tools.json", "wiki/../wiki/tools.json"], ["tools"]),
    ],
)
def test_folders_tell_apart_files_of_one_name(write, files, servers):
    catalog = Catalog.load(*(write(file, [{"name": "search"}]) for file in files))
    assert [(tool.id, tool.server) for tool in catalog] == [(f"{s}/search", s) for s in servers]


def test_ids_keep_the_stem_where_none_would_be_lost(write):
    catalog = Catalog.load(write("wiki/tools.json", TWO[:1]), write("mail/tools.json", TWO[1:]))
    assert [(tool.id, tool.server) for tool in catalog] == [
        ("tools/a", "wiki"),
        ("tools/b", "mail"),
    ]


def test_a_fallback_follows_its_renamed_tool(write):
    tools = [{"name": "a", "fallback_id": "tools/b"}, {"name": "b", "fallback_id": "other/c"}]
    catalog = Catalog.load(write("wiki/tools.json", tools), write("mail/tools.json", tools))
    assert [tool.fallback_id for tool in catalog] == ["mail/b", "other/c", "wiki/b", "other/c"]
