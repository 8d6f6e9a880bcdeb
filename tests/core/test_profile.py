import pytest

from mcp_router import Catalog, InputError, ToolProfile

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
COMMON = {"name": "read", "description": "Read."}


@pytest.mark.parametrize(
    "definition",
    [
        {**COMMON, "inputSchema": SCHEMA, "title": "Reader", "_meta": {}},
        {**COMMON, "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
        {"type": "function", "function": {**COMMON, "parameters": SCHEMA}},
        {"type": "function", **COMMON, "parameters": SCHEMA, "strict": True},
    ],
)
def test_every_format_gives_the_same_profile(definition):
    [profile] = Catalog([definition])
    assert (profile.id, profile.description, profile.input_schema) == ("read", "Read.", SCHEMA)
    assert profile.tokens == 28


def test_an_sdk_object_keeps_its_annotations():
    types = pytest.importorskip("mcp.types")
    hints = types.ToolAnnotations(read_only_hint=True)
    [profile] = Catalog([types.Tool(**COMMON, input_schema=SCHEMA, annotations=hints)])
    assert (profile.input_schema, profile.annotations) == (SCHEMA, {"readOnlyHint": True})


def test_only_the_id_is_required_and_null_means_not_given():
    profile = ToolProfile(id="a", name=None, tags=None, tokens=None, enabled=None)
    assert (profile.name, profile.tokens, profile.enabled, profile.max_calls) == ("a", 80, True, 8)


def test_values_written_as_text():
    profile = ToolProfile(name="a", server="s", tags="x, y,", tokens="12", enabled="false")
    assert (profile.id, profile.tags, profile.tokens, profile.enabled) == (
        "s/a",
        ("x", "y"),
        12,
        False,
    )


def test_a_cjk_character_costs_a_token():
    plain, wide = (ToolProfile(id="a", description=c * 400, input_schema={}) for c in "x天")
    assert wide.tokens - plain.tokens == 300


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"id": "t", "enabled": "nope"}, r"tool 2 \('t'\): enabled: should be true or false"),
        ({"id": "t", "permissions": 7}, "permissions: should be a list"),
        ({"id": "t", "permissions": [["net"]]}, "permissions: should be a list"),
        ({"id": "t", "permissions": '["net"]'}, "permissions: should be a list"),
        ({"name": "t", "tokens": -1}, "tokens: should be a whole number, 0 or more"),
        ({"name": "t", "inputSchema": nested(101)}, "deeper than the limit of 100"),
        ({"description": "x"}, "tool 2: id is required"),
        ({"id": " "}, "id: "),
        ("t", "tool 2: should be an object"),
    ],
)
def test_an_error_names_the_tool_and_the_field(definition, message):
    with pytest.raises(InputError, match=message):
        Catalog([{"id": "fine"}, definition])


def test_a_recursive_ref_is_not_followed():
    schema = {"properties": {"child": {"$ref": "#"}}}
    assert Catalog([{"name": "tree", "inputSchema": schema}])["tree"].input_schema == schema
