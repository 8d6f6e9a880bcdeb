import json
from contextlib import suppress

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import Catalog, InputError
from mcp_router.cell import tool
from mcp_router.core.overrides import read_overrides
from mcp_router.core.profile import estimate_tokens
from mcp_router.files.settings import LoadedSettings

from support import OFFICE, json_values

TOOLS = [
    {"id": "read", "description": "Read a file.", "permissions": ["disk"]},
    {"id": "cat", "description": "Read a file."},
]


def select_tool(catalog=None, own_tools=(), **settings):
    return tool.SelectTool(LoadedSettings(**settings), catalog, lambda: own_tools)


def selected(answer):
    return [choice["id"] for choice in answer["selected"]]


def test_the_definition_costs_at_most_600_tokens():
    schema = tool.input_schema(LoadedSettings())
    jsonschema.Draft202012Validator.check_schema(schema)
    assert estimate_tokens("mcp_select", tool.DESCRIPTION, schema) <= 600
    assert not {"limit", "timeout"} & set(schema["properties"])


def test_a_calls_members_win_over_the_settings():
    call = select_tool(max_tools=1)
    assert len(call({"query": "read a file", "tools": TOOLS})["selected"]) == 1
    assert len(call({"query": "read a file", "tools": TOOLS, "max_tools": None})["selected"]) == 1
    assert len(call({"query": "read a file", "tools": TOOLS, "max_tools": 2})["selected"]) == 2


def test_calls_as_models_send_them():
    call = {
        "query": "read a file",
        "tools": json.dumps(TOOLS),
        "max_tools": "2",
        "min_relevance": "0.1",
        "omit_rejected": "true",
        "failed_tool_id": None,
        "aliases": {"peruse": "read"},
    }
    for forbidden in ("disk", "net, disk", '["disk"]'):
        assert selected(select_tool()(call | {"forbidden_permissions": forbidden})) == ["cat"]
    assert select_tool()(json.dumps(call)) == select_tool()(call)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"forbiden_permissions": ["disk"]}, "Did you mean 'forbidden_permissions'"),
        ({"requiredPermissions": None}, "Did you mean 'required_permissions'"),
        ({"query": None}, "'query' is a required property"),
        ({"max_tools": 0}, "max_tools: 0 is less than the minimum of 1"),
        ({"max_tools": "few"}, "max_tools: 'few' is not of type 'integer'"),
        ({"min_relevance": "NaN"}, "min_relevance: should be a number"),
        ({"query": "x" * 32_001}, "query: longer than the limit of 32,000"),
        ({"tools": "[{broken"}, "tools: .* is not of type 'array'"),
        ({"tools": [{"id": "a", "enabled": "nah"}]}, r"tool 1 \('a'\): enabled"),
        ({"tools": [{"id": "a", "permissions": {"net": True}}]}, "permissions: should be"),
        ({"tools": None}, "tools is required"),
    ],
)
def test_a_bad_call_names_the_member(members, message):
    with pytest.raises(InputError, match=message) as error:
        select_tool()({"query": "read", "tools": TOOLS} | members)
    assert len(str(error.value)) < 400


def test_a_catalog_that_the_caller_did_not_pass_is_described_and_cut():
    schema = {"type": "object", "properties": {"to": {"type": "string"}}}
    catalog = Catalog([each | {"inputSchema": schema} for each in OFFICE])
    answer = select_tool(catalog)({"query": "send an email", "max_tools": 1})
    jsonschema.validate(answer, tool.output_schema())
    [choice] = answer["selected"]
    assert (choice["description"], choice["input_schema"]) == ("Send an email.", schema)
    assert len(answer["rejected"]) == 10
    assert sum(answer["rejected_counts"].values()) == len(OFFICE) - 1


def test_the_calls_tools_come_before_the_catalog_and_that_before_the_hosts():
    def readers(name):
        return [{"id": name, "description": "Read a file."}]

    call = {"query": "read a file"}
    with_catalog = select_tool(Catalog(readers("configured")), readers("own"))
    assert selected(with_catalog(call | {"tools": readers("passed")})) == ["passed"]
    assert selected(with_catalog(call | {"tools": []})) == []
    assert selected(with_catalog(call)) == ["configured"]
    assert selected(select_tool(None, readers("own"))(call)) == ["own"]


def test_the_same_tools_are_indexed_once_in_a_bounded_cache(monkeypatch):
    indexed = []
    monkeypatch.setattr(tool, "prepared", lambda tools, _: indexed.append(tools) or tools)
    call = select_tool()
    for query in ("read", "write"):
        call({"query": query, "tools": json.loads(json.dumps(TOOLS))})
    assert indexed == [TOOLS]
    for number in range(10):
        call({"query": "read", "tools": [{"id": str(number)}]})
    call({"query": "read", "tools": TOOLS})
    assert indexed.count(TOOLS) == 2


MEMBERS = st.sampled_from([*tool.input_schema(LoadedSettings())["properties"], "other"])


@given(st.dictionaries(MEMBERS, json_values | json_values.map(json.dumps), max_size=2))
def test_any_call_gets_an_answer_or_a_clear_error(members):
    with suppress(InputError):
        answer = select_tool()({"query": "read a file", "tools": TOOLS} | members)
        jsonschema.validate(answer, tool.output_schema())


@pytest.mark.parametrize(
    ("settings", "call"), [({"detail": "signature"}, {}), ({}, {"detail": "signature"})]
)
def test_a_signature_is_handed_over_in_place_of_the_schema(settings, call):
    schema = {"properties": {"to": {"type": "string"}}, "required": ["to"]}
    catalog = Catalog([each | {"inputSchema": schema} for each in OFFICE])
    answer = select_tool(catalog, **settings)({"query": "send an email", "max_tools": 1} | call)
    jsonschema.validate(answer, tool.output_schema())
    [choice] = answer["selected"]
    assert choice["signature"] == "send_email(to: string) Send an email."
    assert not {"description", "input_schema"} & choice.keys()
    assert answer["total_tokens"] == 10


def test_overrides_hold_for_the_tools_of_a_call_too():
    call = select_tool(overrides=read_overrides({"read": {"enabled": False}}))
    assert selected(call({"query": "read a file", "tools": TOOLS})) == ["cat"]


def test_a_call_can_carry_a_conversation():
    call = {"query": "yes", "history": ["Shall I send an email?"], "used": "git/diff"}
    assert selected(select_tool(Catalog(OFFICE))(call))[0] == "mail/send_email"
