"""Schemas and results, mended for the model APIs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from mcp import types

from mcp_router.adapters.results import text_of
from mcp_router.schema.portable import portable

from support import json_values

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def accepts(schema, arguments):
    return Draft202012Validator(schema).is_valid(arguments)


def test_a_sound_schema_is_unchanged_even_where_data_looks_like_a_schema():
    lookalike = {"type": "array", "required": True}
    properties = {
        "required": {"default": lookalike, "enum": [lookalike]},
        "items": {"type": "null"},
    }
    schema = {"type": "object", "properties": properties, "$defs": {"unused": TEXT}}
    assert portable(schema) == schema


def test_alternatives_at_the_root_become_one_object():
    schema = {
        "type": "object",
        "allOf": [{"properties": {"repo": TEXT}, "required": ["repo"]}],
        "oneOf": [
            {"$ref": "#/$defs/named"},
            {"properties": {"key": NUMBER, "id": NUMBER}, "required": ["key", "id"]},
        ],
        "$defs": {
            "named": {"properties": {"key": TEXT, "name": TEXT}, "required": ["key", "name"]}
        },
    }
    flat = portable(schema)
    either = {"anyOf": [NUMBER, TEXT]}
    assert flat["properties"] == {"repo": TEXT, "key": either, "name": TEXT, "id": NUMBER}
    assert flat["required"] == ["repo", "key"]
    assert flat["description"] == 'Give ["key","name"] or ["key","id"].'


def test_a_reference_from_one_branch_into_another_still_resolves():
    shared = {"$ref": "#/anyOf/0/properties/a"}
    flat = portable({"anyOf": [{"properties": {"a": TEXT}}, {"properties": {"b": shared}}]})
    assert (accepts(flat, {"b": "x"}), accepts(flat, {"b": 1})) == (True, False)


def test_definitions_that_branch_and_chain_without_end():
    definitions = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(5000)}
    definitions["d3"]["properties"] = {"a": TEXT}
    assert portable({"$ref": "#/$defs/d0", "$defs": definitions})["properties"] == {"a": TEXT}


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"type": ["array", "null"]}, {"type": ["array", "null"], "items": {}}),
        ({"anyOf": [{"type": "array"}]}, {"anyOf": [{"type": "array", "items": {}}]}),
        ({"type": "array", "items": [TEXT]}, {"type": "array", "prefixItems": [TEXT], "items": {}}),
        (TEXT | {"required": True}, TEXT),
        ({"minimum": 0, "exclusiveMinimum": True}, {"minimum": 0}),
    ],
)
def test_a_property_is_mended(written, sent):
    assert portable({"properties": {"a": written}})["properties"] == {"a": sent}


KEYWORDS = ["anyOf", "oneOf", "allOf", "$ref", "$defs", "properties", "required", "items", "type"]
schemas = st.recursive(
    json_values | st.sampled_from(["#", "#/$defs", "#/anyOf/0", "#/type/x", "array"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(KEYWORDS), schemas))
def test_any_schema_gets_a_plain_root_and_is_left_as_it_was(schema):
    before = repr(schema)
    sent = portable(schema)
    assert (sent["type"], type(sent["properties"])) == ("object", dict)
    assert not sent.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    assert repr(schema) == before


@pytest.mark.parametrize(
    ("texts", "structured", "added"),
    [
        (['{\n "b": 2, "a": [1]}'], {"a": [1], "b": 2}, None),
        (["3"], {"result": 3}, None),
        (["line\nline"], {"content": "line\nline"}, None),
        (["a", '{"b": 1}'], {"result": ["a", {"b": 1}]}, None),
        (["Found 13."], {"count": 3}, '{"count":3}'),
        (["1"], {"ok": True}, '{"ok":true}'),
        (['{"a": 1}'], {"a": 1, "rest": []}, '{"a":1,"rest":[]}'),
        ([], {}, "{}"),
    ],
)
def test_structured_content_is_added_unless_the_text_repeats_it(texts, structured, added):
    content = [types.TextContent(text=text) for text in texts]
    result = types.CallToolResult(content=content, structured_content=structured)
    assert text_of(result) == "\n".join([*texts, added] if added else texts)
