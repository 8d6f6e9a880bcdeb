import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router.common.text import inert, to_json
from mcp_router.schema.signature import PARAMETERS_WIDTH, SUMMARY_WIDTH, signature, summary

from support import json_values

TEXT = {"type": "string"}
HOSTILE = st.text('a \n\r\x1b\x85\u2028\u202e\ud83d"*/(),', max_size=12)
NAMES = st.from_regex(r"[a-z_]{1,40}", fullmatch=True) | HOSTILE
REFERENCES = st.sampled_from(["#", "#/$defs/a", "#/$defs/b", "#/allOf/0", "#/x/y", "other.json"])


def _schemas(inner):
    keywords = {
        "type": st.sampled_from(["object", "array", "string", ["integer", "null"]]),
        "properties": st.dictionaries(NAMES, inner, max_size=5),
        "required": st.lists(NAMES, max_size=3),
        "items": inner,
        "anyOf": st.lists(inner, max_size=3),
        "allOf": st.lists(inner, max_size=2),
        "$ref": REFERENCES,
        "$defs": st.fixed_dictionaries({"a": inner, "b": inner}),
        "description": HOSTILE.map(lambda text: f"e.g. '{text}'") | HOSTILE,
        "default": json_values | HOSTILE,
        "enum": st.lists(json_values | HOSTILE, max_size=4),
        "format": HOSTILE,
    }
    odd = st.dictionaries(st.sampled_from(list(keywords)), json_values, max_size=1)
    return st.builds(dict.__or__, st.fixed_dictionaries({}, optional=keywords), odd)


SCHEMAS = _schemas(st.recursive(st.booleans() | st.just(TEXT), _schemas, max_leaves=4))


def of(schema, *, is_required=True, **root):
    """The one parameter `x`, as it is written."""
    whole = {"properties": {"x": schema}, "required": ["x"] * is_required, **root}
    return signature("", "", whole)[1:-1]


@given(SCHEMAS, st.lists(NAMES, max_size=60))
def test_no_required_parameter_is_lost_and_the_line_is_bounded(schema, required):
    line = signature("f", "word " * 500, schema | {"required": required})
    for name in required:
        assert (name if name.isidentifier() else to_json(name)[1:-1]) in line
    names = sum(len(to_json(name)) + 2 for name in required)
    assert len(line) <= len("f() ") + max(PARAMETERS_WIDTH, names + 20) + SUMMARY_WIDTH


@given(HOSTILE, HOSTILE, SCHEMAS)
def test_a_tools_text_cannot_forge_another_line(name, description, schema):
    line = signature(name, description, schema)
    assert line.splitlines() == [line] == [inert(line)]
    assert line.encode()


def test_a_name_or_a_note_cannot_forge_a_parameter():
    assert signature("a() b", "", {"required": ["x: 1, y"]}) == '"a() b"("x: 1, y": any)'
    assert of(TEXT | {"format": "*/, y: string"}) == "x: string /* * /, y: string */"


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"enum": ["a", 1, None], "default": "a"}, '"a"|1|null = "a"'),
        ({"const": True}, "true"),
        ({"type": ["string", "null"]}, "string|null"),
        ({"type": "array", "items": {"anyOf": [TEXT, {"type": "integer"}]}}, "(string|integer)[]"),
        ({"type": "array"}, "any[]"),
        ({"type": "array", "prefixItems": [TEXT]}, "[...]"),
        ({"type": "object"}, "object"),
        ({"properties": {"a": TEXT, "b": TEXT}, "required": ["b"]}, "{b: string, a?: string}"),
        ({"allOf": [{"properties": {"a": TEXT}}, {"required": ["a"]}]}, "{a: string}"),
        ({"type": "string", "anyOf": [{"minLength": 1}, {"pattern": "a"}]}, "string"),
        ({"$ref": "#/$defs/a~1b%20c"}, "string"),
        ({"$ref": "other.json"}, "..."),
        (TEXT | {"default": "long " * 50}, "string = ..."),
        (True, "any"),
    ],
)
def test_types(schema, written):
    assert of(schema, **{"$defs": {"a/b c": TEXT}}) == f"x: {written}"


def test_an_optional_parameter_does_not_spell_out_null():
    assert of({"anyOf": [TEXT, {"type": "null"}], "default": None}, is_required=False) == (
        "x?: string"
    )


@pytest.mark.parametrize(
    ("name", "description", "note"),
    [
        ("issue_key", "The key of the issue (e.g., 'PROJ-123')", " /* e.g. 'PROJ-123' */"),
        ("labels", "A comma-separated list of labels", " /* comma-separated */"),
        ("time", "Time in 24-hour format (HH:MM)", " /* Time in 24-hour format (HH:MM) */"),
        ("q", "What to search for.", " /* What to search for */"),
        ("repo", "Repository name", ""),
    ],
)
def test_a_note_where_the_name_is_not_enough(name, description, note):
    schema = {"properties": {name: TEXT | {"description": description}}, "required": [name]}
    assert signature("", "", schema) == f"({name}: string{note})"


def test_what_is_left_out_is_marked():
    assert of({"enum": list(range(99))}).endswith("|19|...")
    nested = {"properties": {"a": {"properties": {"b": {"properties": {"c": TEXT}}}}}}
    assert of(nested) == "x: {a?: {b?: {...}}}"
    wide = {"properties": {f"p{number}": TEXT for number in range(200)}, "required": ["p199"]}
    line = signature("f", "", wide)
    assert line.startswith("f(p199: string, p0?: string, ")
    assert line.endswith(f", ...{200 - line.count(':')} more)")
    assert signature("f", "Unknown.", None) == "f(...) Unknown."


def test_parameters_behind_the_roots_references_and_alternatives():
    by_id = {"properties": {"id": TEXT, "mode": TEXT}, "required": ["id", "mode"]}
    by_url = {"properties": {"url": TEXT}, "required": ["url", "mode"]}
    schema = {"$ref": "#/$defs/call", "$defs": {"call": {"oneOf": [by_id, by_url]}}}
    assert signature("f", "", schema) == "f(mode: string, id?: string, url?: string)"


def test_recursive_and_exploding_schemas_end():
    tree = {"properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
    assert of({"$ref": "#/$defs/tree"}, **{"$defs": {"tree": tree}}) == (
        "x: {kids?: {kids?: ...}[]}"
    )
    levels = {
        str(level): {"anyOf": [{"items": {"$ref": f"#/$defs/{level + 1}"}}] * 20}
        for level in range(5_000)
    }
    vast = json.loads(json.dumps(levels))  # so that no two branches are one object
    assert len(of({"$ref": "#/$defs/0"}, **{"$defs": vast})) <= PARAMETERS_WIDTH


@pytest.mark.parametrize(
    ("description", "line"),
    [
        ("Find files, e.g. logs.", "Find files, e.g. logs."),
        ("\n  Find files\n  by name.\n\n  Args: none", "Find files by name..."),
        ("Find files\nErrors: 404", "Find files..."),
        ("查找文件。很快。", "查找文件。..."),
        ("a" * 999, "a" * (SUMMARY_WIDTH - 3) + "..."),
    ],
)
def test_summaries(description, line):
    assert summary(description) == line


def test_a_reference_with_escaped_letters_is_followed():
    size = {"$ref": "#/$defs/Gr%C3%B6%C3%9Fe"}
    schema = {"properties": {"size": size}, "$defs": {"Größe": {"enum": ["S", "M"]}}}
    assert signature("f", "", schema) == 'f(size?: "S"|"M")'
