import pytest

from mcp_router.schema.trim import trimmed

DEFINITIONS = {
    "tree": {
        "properties": {
            "kids": {"items": {"$ref": "#/$defs/tree"}},
            "x": {"$ref": "#/$defs/a~1b%20c"},
        }
    },
    "a/b c": {"type": "string", "$anchor": "text"},
    "unused": {"$ref": "#/$defs/unused"},
}


def schema(ref):
    return {"properties": {"$ref": {"$ref": ref}, "$defs": {"type": "null"}}, "$defs": DEFINITIONS}


@pytest.mark.parametrize("ref", ["#/$defs/tree", "#/$defs/tree/properties/kids"])
def test_only_definitions_that_nothing_reaches_are_dropped(ref):
    kept = {name: DEFINITIONS[name] for name in ("tree", "a/b c")}
    assert trimmed(schema(ref)) == schema(ref) | {"$defs": kept}


@pytest.mark.parametrize("ref", ["#text", "other.json#/$defs/tree", "#/$defs"])
def test_a_reference_that_could_mean_any_definition_keeps_all(ref):
    assert trimmed(schema(ref)) == schema(ref)
