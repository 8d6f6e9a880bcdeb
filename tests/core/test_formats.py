from typing import Annotated

import pytest

from mcp_router import Catalog, InputError, select_tools

SCHEMA = {
    "type": "object",
    "properties": {
        "timezone": {"type": "string", "description": "An IANA name."},
        "formats": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["timezone"],
}
GEMINI_SCHEMA = {
    "type": "OBJECT",
    "properties": {
        "timezone": {"type": "STRING", "description": "An IANA name."},
        "formats": {"type": "ARRAY", "items": {"type": "STRING"}},
    },
    "required": ["timezone"],
}
ARGUMENTS = [
    {"name": "timezone", "type": "string", "desc": "An IANA name."},
    {"name": "formats", "type": "array", "items": {"type": "string"}, "optional": True},
]
NOW = {"name": "now", "description": "Tell the time."}
MCP_FORM = {**NOW, "inputSchema": SCHEMA}


def assert_same_as_mcp(*tools):
    assert list(Catalog(tools)) == list(Catalog([MCP_FORM]))
    answer = select_tools("what time is it", tools)
    assert answer.selected
    assert answer == select_tools("what time is it", [MCP_FORM])


def now(timezone: str, precise: bool = False) -> str:
    """Tell the time."""
    return f"noon in {timezone}"


def profile(tool):
    [only] = Catalog([tool])
    return only


@pytest.mark.parametrize(
    "tools",
    [
        [{"functionDeclarations": [{**NOW, "parameters": GEMINI_SCHEMA}]}],
        [{"function_declarations": [{**NOW, "parameters": SCHEMA}], "google_search": None}],
        [{"functionDeclarations": [{**NOW, "parametersJsonSchema": SCHEMA}]}],
        [{"toolSpec": {**NOW, "inputSchema": {"json": SCHEMA}}}, {"cachePoint": {"type": "x"}}],
        [{**NOW, "arguments": ARGUMENTS}],
        [{**NOW, "parameters": ARGUMENTS}],
    ],
)
def test_each_format_gives_the_answer_of_its_mcp_form(tools):
    assert_same_as_mcp(*tools)


def test_a_gemini_schema_keeps_its_data_and_a_parameter_named_type():
    properties = {"type": {"type": "OBJECT", "default": {"type": "A"}}, "default": {"type": "NULL"}}
    tool = {"name": "a", "parameters": {"type": "OBJECT", "properties": properties}}
    assert profile(tool).input_schema["properties"] == {
        "type": {"type": "object", "default": {"type": "A"}},
        "default": {"type": "null"},
    }


def test_an_openai_namespace_is_a_server():
    group = {"type": "namespace", "name": "time", "description": "Clocks.", "tools": [MCP_FORM]}
    assert profile(group) == profile({**MCP_FORM, "server": "time"})


@pytest.mark.parametrize(
    ("tool", "ids"),
    [
        ({"type": "web_search"}, ["web_search"]),
        ({"type": "web_search_20250305", "name": "web_search"}, ["web_search"]),
        ({"type": "mcp", "server_label": "wiki", "server_url": "https://a.test"}, ["wiki"]),
        ({"type": "custom", "custom": {"name": "sql"}}, ["sql"]),
        ({"googleSearch": {}, "functionDeclarations": [{"name": "a"}]}, ["a", "google_search"]),
        ({"systemTool": {"name": "grounding"}}, ["grounding"]),
    ],
)
def test_a_hosted_tool_is_one_more_tool(tool, ids):
    assert [tool.id for tool in Catalog([tool, {"id": "z"}])] == [*ids, "z"]


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ({"type": "function"}, "id is required"),
        (SCHEMA, "id is required"),
        ({"functionDeclarations": [{"description": "x"}]}, "id is required"),
        ({"functionDeclarations": [7]}, "should be an object"),
        ({"name": "a", "arguments": [{"type": "string"}]}, "arguments should have a name"),
    ],
)
def test_an_incomplete_definition_is_refused(tool, message):
    with pytest.raises(InputError, match=f"tool 1.*{message}"):
        Catalog([tool])


class TestFrameworks:
    def test_gemini(self):
        types = pytest.importorskip("google.genai.types")
        declaration = types.FunctionDeclaration(**NOW, parameters=GEMINI_SCHEMA)
        assert_same_as_mcp(declaration)
        assert_same_as_mcp(types.Tool(function_declarations=[declaration]))
        assert profile(types.Tool(google_search=types.GoogleSearch())).id == "google_search"

    def test_pydantic_ai(self):
        ai = pytest.importorskip("pydantic_ai")
        assert_same_as_mcp(ai.ToolDefinition(**NOW, parameters_json_schema=SCHEMA))
        assert_same_as_mcp(ai.Tool.from_schema(now, **NOW, json_schema=SCHEMA))
        hints = ai.tools.ToolAnnotations(destructive=True)
        tool = profile(ai.Tool(now, annotations=hints))
        assert list(tool.input_schema["properties"]) == ["timezone", "precise"]
        assert tool.annotations == {"destructiveHint": True}
        assert profile(ai.WebSearchTool()).id == "web_search"

    def test_langchain(self):
        tools = pytest.importorskip("langchain_core.tools")
        assert_same_as_mcp(tools.StructuredTool(**NOW, args_schema=SCHEMA, func=now))
        metadata = {"destructiveHint": True, "permissions": ["clock"], "namespace": "theirs"}
        tool = profile(tools.StructuredTool.from_function(now, tags=["time"], metadata=metadata))
        assert tool.input_schema.keys() == {"type", "properties", "required"}
        assert list(tool.input_schema["properties"]) == ["timezone", "precise"]
        assert (tool.tags, tool.permissions, tool.scope) == (("time",), ("clock",), "default")
        assert tool.annotations == {"destructiveHint": True}

    def test_langchain_hides_what_it_injects(self):
        tools = pytest.importorskip("langchain_core.tools")

        @tools.tool
        def greet(name: str, user: Annotated[str, tools.InjectedToolArg]) -> str:
            """Greet someone."""
            return f"{user} greets {name}"

        assert list(profile(greet).input_schema["properties"]) == ["name"]
        simple = tools.Tool("echo", str, "Say it again.")
        assert list(profile(simple).input_schema["properties"]) == ["tool_input"]

    def test_openai_agents(self):
        agents = pytest.importorskip("agents")
        assert_same_as_mcp(
            agents.FunctionTool(
                **NOW, params_json_schema=SCHEMA, on_invoke_tool=now, strict_json_schema=False
            )
        )
        tool = profile(agents.function_tool(now, is_enabled=lambda context, agent: False))
        assert (list(tool.input_schema["properties"]), tool.enabled) == (
            ["timezone", "precise"],
            True,
        )
        assert not profile(agents.function_tool(now, is_enabled=False)).enabled
        remote = agents.HostedMCPTool({"type": "mcp", "server_label": "wiki"})
        assert [tool.id for tool in Catalog([agents.WebSearchTool(), remote])] == [
            "web_search",
            "wiki",
        ]


class TestRestrictions:
    @pytest.mark.parametrize(
        "written",
        [
            {"permissions": "write; destructive"},
            {"permissions": "write|destructive"},
            {"permissions": "write\ndestructive\n"},
            {"permissions": "write，destructive"},
            {"permissions": ["write; destructive"]},
            {"Permissions": ["write", "destructive"]},
            {"permissions ": "write, destructive"},
            {"permission": "write", "required_permissions": ["destructive"]},
            {"permissions": "write", "function": {"permissions": "destructive"}},
            {"permissions": "write", "annotations": {"permissions": "destructive"}},
            {"metadata": {"permissions": {"write"}, "PERMS": "destructive"}},
        ],
    )
    def test_permissions(self, written):
        assert profile({"name": "a", **written}).permissions == ("write", "destructive")

    @pytest.mark.parametrize(
        "written",
        [
            {"disabled": True},
            {"Disabled": "yes"},
            {"Enabled": False},
            {"ｅｎａｂｌｅｄ": False},
            {"is_enabled": 0},
            {"isActive": "FALSE"},
            {"enabled": True, "disabled": True},
            {"enabled": False, "disabled": False},
            {"enabled": False, "function": {"enabled": True}},
            {"annotations": {"enabled": False}},
        ],
    )
    def test_switched_off(self, written):
        assert not profile({"name": "a", **written}).enabled

    def test_a_group_restricts_its_members(self):
        members = [{"name": "a", "enabled": True, "permissions": "write"}]
        tool = profile({"functionDeclarations": members, "disabled": True, "permissions": "net"})
        assert (tool.enabled, tool.permissions) == (False, ("net", "write"))

    @pytest.mark.parametrize(
        "written",
        [
            {"destructiveHint": True},
            {"destructive": True, "annotations": {"destructiveHint": False}},
            {"annotations": {"destructive_hint": True}},
            {"Annotations": {"destructiveHint": "true"}},
            {"metadata": {"annotations": {"destructiveHint": True}}},
        ],
    )
    def test_destructive(self, written):
        assert profile({"name": "a", **written}).annotations == {"destructiveHint": True}

    @pytest.mark.parametrize(
        "written",
        [
            {"permissions": "write; destructive"},
            {"permissions": "write destructive"},
            {"permissions": "write/Destructive"},
            {"annotations": {"destructive_hint": True}},
        ],
    )
    def test_a_prohibition_holds(self, written):
        tools = [{"name": "erase", **written}]
        answer = select_tools("erase", tools, forbidden_permissions=["destructive"])
        assert [rejection.reason for rejection in answer.rejected] == ["forbidden_permissions"]

    def test_scope_and_calls(self):
        tool = profile({"name": "a", "Scope": "admin", "maxCalls": 1, "disabled": False})
        assert (tool.scope, tool.max_calls, tool.enabled) == ("admin", 1, True)
        assert profile({"name": "a", "scope": "x", "namespace": "y"}).scope == "x"

    @pytest.mark.parametrize(
        ("written", "message"),
        [
            ({"permisions": "write"}, "'permisions' is unknown. Did you mean 'permissions'"),
            ({"enabeld": False}, "Did you mean 'enabled'"),
            ({"disbaled": True}, "Did you mean 'disabled'"),
            ({"scopes": ["admin"]}, "Did you mean 'permissions'"),
            ({"annotations": {"destuctiveHint": True}}, "Did you mean 'destructiveHint'"),
            ({"annotations": {"destructiveHint": "maybe"}}, "should be true or false"),
            ({"annotations": ["destructive"]}, "annotations: should be an object"),
            ({"disabled": "until May"}, "disabled: should be true or false"),
            ({"scope": "a", "Scope": "b"}, "'scope' is 'a', but 'Scope' is not"),
            ({"permissions": "read", "Permissions": {"write": True}}, "should be a list"),
        ],
    )
    def test_what_cannot_be_understood_is_refused(self, written, message):
        with pytest.raises(InputError, match=f"tool 1.*{message}"):
            Catalog([{"name": "a", **written}])

    def test_other_keys_are_left_alone(self):
        others = ["score", "readme", "version", "label", "category", "code", "securitySchemes", 7]
        assert profile({"name": "a"} | dict.fromkeys(others, "x")) == profile({"name": "a"})
        tool = profile({"name": "a", "custom": {"name": "b"}, "annotations": {"scopes": ["repo"]}})
        assert (tool.id, tool.annotations) == ("a", {"scopes": ["repo"]})
