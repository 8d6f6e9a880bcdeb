import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from mcp_router import InputError
from mcp_router.schema.arguments import check_foreign_arguments, check_json, converted

from support import json_values

TEXT = {"type": "string"}
CLOSED = {"properties": {"title": TEXT}, "additionalProperties": False}


def check(value, schema, **root):
    check_foreign_arguments({"x": value}, {"properties": {"x": schema}, **root})


@pytest.mark.parametrize(
    ("value", "schema", "message"),
    [
        (1, {"$ref": "#/$defs/text"}, "x: 1 is not of type 'string'"),
        (["a", 2], {"items": TEXT}, "x.1: 2 is not of type 'string'"),
        ("c", {"enum": ["a", "b"]}, "x: 'c' is not one of ['a', 'b']"),
        (101, {"maximum": 100}, "x: 101 is greater than the maximum of 100"),
        ({}, {"required": ["id"]}, "x: 'id' is a required property"),
        ({"titel": ""}, CLOSED, "x: 'titel' is unknown. Did you mean 'title'?"),
    ],
)
def test_what_is_certainly_wrong_is_named(value, schema, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}"):
        check(value, schema, **{"$defs": {"text": TEXT}})


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (19.99, {"type": "number", "multipleOf": 0.01}),
        (None, TEXT | {"nullable": True}),
        ({}, {"properties": {"level": {"default": "info"}}, "required": ["level"]}),
        ({"x-id": 1}, CLOSED | {"patternProperties": {"^x-": {}}}),
        ([1, "a"], {"prefixItems": [{}], "items": TEXT}),
        ("é", {"pattern": r"^\p{L}$"}),
        (1, {"type": "int"}),
        ({}, {"required": True}),
        ({}, {"required": "id"}),
        (1, {"$ref": "#/properties/x"}),
        # Each of these would keep a whole validation busy for minutes or years.
        ("a" * 99 + "!", {"pattern": "^(a+)+$"}),
        ([{"n": n} for n in range(50_000)], {"uniqueItems": True, "items": {"type": "object"}}),
        ([99_999] * 50_000, {"items": {"enum": list(range(100_000))}}),
        (1, {"$ref": "#/$defs/0"}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_the_rest_is_left_to_the_server(value, schema):
    forks = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    assert check(value, schema, **{"$defs": forks | {"60": TEXT}}) is None


WHOLE = {"type": "integer"}
TEXTS = {"type": "array", "items": TEXT}


def convert(value, schema):
    root = {"properties": {"x": schema}, "$defs": {"whole": WHOLE}}
    return converted({"x": value}, root)["x"]


@pytest.mark.parametrize(
    ("value", "schema", "expected"),
    [
        ("5", WHOLE, 5),
        ("true", {"type": "boolean"}, True),
        ("False", {"type": "boolean"}, False),
        ('["a", "5"]', TEXTS, ["a", "5"]),
        ("5", {"type": ["number", "null"]}, 5),
        ("5", {"$ref": "#/$defs/whole"}, 5),
        ('["a"]', {"anyOf": [TEXTS, {"type": "null"}]}, ["a"]),
        ("2", {"enum": [1, 2]}, 2),
        ("true", {"const": True}, True),
        ([{"n": "5"}], {"items": {"properties": {"n": {"$ref": "#/$defs/whole"}}}}, [{"n": 5}]),
        ('{"n": "5"}', {"anyOf": [{"type": "object", "properties": {"n": WHOLE}}]}, {"n": 5}),
        ({"n": "5"}, {"additionalProperties": WHOLE}, {"n": 5}),
        (["5", "5", "5"], {"prefixItems": [WHOLE, TEXT], "items": WHOLE}, [5, "5", 5]),
    ],
)
def test_json_text_is_converted_by_the_schema(value, schema, expected):
    assert repr(convert(value, schema)) == repr(expected)


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ("5", TEXT),
        ("5", {}),
        ("5", {"type": ["string", "integer"]}),
        ("5", {"anyOf": [WHOLE, TEXT]}),
        ("5", {"enum": ["5", 5]}),
        ("5", {"$ref": "#/properties/x"}),
        ("5", {"type": "int"}),
        ("5.5", WHOLE),
        ("true", WHOLE),
        ("five", WHOLE),
        ({"n": "5"}, {"properties": {"n": TEXT}, "additionalProperties": WHOLE}),
        ({"n": "5"}, {"patternProperties": {"n": TEXT}, "additionalProperties": WHOLE}),
    ],
)
def test_a_string_that_may_be_meant_or_that_would_not_fit_stays_a_string(value, schema):
    assert convert(value, schema) == value


KEYWORDS = ["type", "enum", "const", "required", "minimum", "maxLength", "$ref", "properties"]
NAMES = st.sampled_from("ab")
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 2.5, "", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
SCHEMAS = st.recursive(
    st.booleans(),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "type": st.sampled_from(["object", "array", "string", "integer"]),
            "required": st.lists(NAMES, unique=True),
            "properties": st.dictionaries(NAMES, inner),
            "additionalProperties": inner,
            "items": inner,
            "prefixItems": st.lists(inner, min_size=1, max_size=1),
        },
    ),
    max_leaves=4,
)


@given(VALUES, SCHEMAS)
def test_a_valid_call_is_never_refused(value, schema):
    try:
        check(value, schema)
    except InputError:
        assert not Draft202012Validator(schema).is_valid(value)


@given(VALUES, st.dictionaries(st.sampled_from(KEYWORDS), json_values, max_size=3))
def test_a_broken_schema_raises_no_other_error(value, schema):
    with suppress(InputError):
        assert check(convert(value, schema), schema) is None


@pytest.mark.parametrize("value", [float("nan"), b"bytes", "\ud83d"])
def test_what_json_cannot_carry_is_refused(value):
    with pytest.raises(InputError, match="should be JSON values"):
        check_json({"x": value})
