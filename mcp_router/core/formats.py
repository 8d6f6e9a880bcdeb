"""Converting vendors' and frameworks' tool definitions to the fields of a `ToolProfile`.

A framework's object is recognised by its attributes, so no framework is imported here.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.limits import check_depth
from mcp_router.core.restrictions import with_restrictions

# Keys that hold the definition proper: OpenAI's Chat Completions, and Bedrock.
_ENVELOPES = ("function", "toolSpec", "systemTool")
SCHEMA_KEYS = (
    "input_schema",
    "inputSchema",
    "parameters",
    "parametersJsonSchema",
    "parameters_json_schema",
    "params_json_schema",
)
_DECLARATIONS = ("functionDeclarations", "function_declarations")
# A tool that Gemini runs itself is a key beside the declarations: {"googleSearch": {}}.
_GEMINI_HOSTED = frozenset(
    {
        "code_execution",
        "computer_use",
        "enterprise_web_search",
        "exa_ai_search",
        "file_search",
        "google_maps",
        "google_search",
        "google_search_retrieval",
        "parallel_ai_search",
        "retrieval",
        "url_context",
    }
)
# With one of these types, a definition that has no name is incomplete, and not a hosted tool.
_NEEDS_A_NAME = ("function", "custom", "namespace", "object")


def definitions_in(tools: Iterable[Any]) -> Iterator[Any]:
    """Each tool of a list, with groups of tools flattened.

    Args:
        tools: Definitions. Gemini's `functionDeclarations` and OpenAI's `namespace` hold several,
            and what else such a group says, such as `enabled`, holds for each of them. Bedrock's
            `cachePoint` holds none.

    Returns:
        One definition for each tool, lazily. What is not a group is passed on as it came.

    >>> list(definitions_in([{"functionDeclarations": [{"name": "a"}, {"name": "b"}]}]))
    [{'function': {'name': 'a'}}, {'function': {'name': 'b'}}]
    """
    for tool in tools:
        if isinstance(tool, BaseModel) and hasattr(tool, "function_declarations"):
            tool = _as_mapping(tool)
        if not isinstance(tool, Mapping):
            yield tool
        elif tool.get("type") == "namespace" and isinstance(tool.get("tools"), list):
            shared = _without(tool, "type", "name", "description", "tools")
            yield from _members({"server": tool.get("name")} | shared, tool["tools"])
        elif "name" in tool or "id" in tool:
            yield tool
        elif tool.keys() != {"cachePoint"}:
            yield from _gemini_tools(tool)


def fields_of(definition: Any) -> Any:
    """One tool's definition under the names of a profile's fields.

    Args:
        definition: A mapping in the format of MCP, OpenAI, Anthropic, Gemini, Bedrock or Docker,
            or a tool object of their SDKs, pydantic-ai, LangChain or the OpenAI Agents SDK.

    Returns:
        A new dict, yet to be validated, in which other keys are as they came. Anything that is no
        definition is returned as it is, for validation to refuse.

    Raises:
        InputError: A restriction, or a list of arguments, cannot be understood.

    >>> fields = fields_of({"toolSpec": {"name": "now"}, "server": "time", "disabled": True})
    >>> fields["id"], fields["enabled"]
    ('time/now', False)
    """
    outer = _as_mapping(definition)
    if not isinstance(outer, Mapping):
        return definition
    fields = with_restrictions(_layers(outer))
    if (schema := _schema_of(fields)) is not None:
        fields["input_schema"] = schema
    if "id" in fields:
        fields["name"] = fields.get("name") or fields["id"]
    elif name := fields.get("name") or _hosted_name(fields):
        fields["name"] = name
        fields["id"] = f"{fields['server']}/{name}" if fields.get("server") else name
    return fields


def _layers(definition: Mapping[str, Any], depth: int = 3) -> Iterator[Mapping[str, Any]]:
    """A definition and those nested in it. A file, a group and a vendor may each add a layer."""
    yield definition
    # In a definition of another type, `custom` is somebody's own data.
    for key in ("custom",) if definition.get("type") == "custom" else _ENVELOPES:
        if depth and key in definition and isinstance(definition[key], Mapping):
            yield from _layers(definition[key], depth - 1)


def _without(members: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in members.items() if key not in keys}


def _members(shared: Mapping[str, Any], members: Iterable[Any]) -> Iterator[Any]:
    # Each member is nested, so that its restrictions add to the group's and do not replace them.
    for member in map(_as_mapping, members):
        yield {**shared, "function": member} if isinstance(member, Mapping) else member


def _gemini_tools(group: Mapping[str, Any]) -> Iterator[Any]:
    declared = [key for key in _DECLARATIONS if isinstance(group.get(key), list)]
    hosted = [key for key in group if _snake_case(key) in _GEMINI_HOSTED and group[key] is not None]
    if not declared and not hosted:
        yield group
    shared = _without(group, *declared, *hosted)
    for key in declared:
        yield from _members(shared, group[key])
    yield from _members(shared, ({"name": _snake_case(key)} for key in hosted))


def _snake_case(key: object) -> str:
    return re.sub("(?=[A-Z])", "_", str(key)).lower()


def _as_mapping(tool: Any) -> Any:
    if isinstance(tool, Mapping):
        return tool
    tool = getattr(tool, "tool_def", tool)  # pydantic-ai's Tool holds its ToolDefinition
    if hasattr(tool, "tool_call_schema"):
        return _from_langchain(tool)
    if isinstance(tool, BaseModel):
        return tool.model_dump(by_alias=True, exclude_none=True)
    if not is_dataclass(tool) or isinstance(tool, type):
        return tool
    members = _attributes(tool)
    if is_dataclass(members.get("annotations")):
        members["annotations"] = _attributes(members["annotations"])
    # A hosted tool has its name as a property, as its kind, or in the request that it stands for.
    request = members.get("tool_config")
    label = request.get("server_label") if isinstance(request, Mapping) else None
    return members | {"name": label or getattr(tool, "name", members.get("kind"))}


def _attributes(instance: Any) -> dict[str, Any]:
    values = {key: getattr(instance, key, None) for key in instance.__dataclass_fields__}
    # The Agents SDK's `is_enabled` may be a function, which can be called only during a run.
    return {
        key: value
        for key, value in values.items()
        if value is not None and not callable(value) and not key.startswith("_")
    }


def _from_langchain(tool: Any) -> dict[str, Any]:
    schema = tool.args_schema
    if schema is None and hasattr(tool, "func"):  # the plain Tool, which takes one text
        schema = {"type": "object", "properties": tool.args, "required": list(tool.args)}
    elif not isinstance(schema, Mapping):
        model = tool.tool_call_schema  # it lacks the arguments that LangChain injects
        whole = model.model_json_schema() if issubclass(model, BaseModel) else model.schema()
        schema = _without(whole, "title", "description")  # these only repeat the tool's own
    members = {key: getattr(tool, key) for key in type(tool).model_fields}
    return members | {"input_schema": schema}


def _hosted_name(fields: Mapping[str, Any]) -> Any:
    """A tool that the model's vendor runs has only a type, or the label of a remote server."""
    kind = fields.get("type")
    if not isinstance(kind, str) or kind in _NEEDS_A_NAME:
        return None
    return fields.get("server_label") or fields.get("mcp_server_name") or kind


def _schema_of(fields: Mapping[str, Any]) -> Any:
    schema = next((fields[key] for key in SCHEMA_KEYS if key in fields), None)
    if schema is None and isinstance(fields.get("arguments"), list):
        schema = fields["arguments"]
    if isinstance(schema, list):
        return _from_arguments(schema)
    if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock
        return schema["json"]
    if isinstance(schema, dict) and schema.get("type") == "OBJECT":
        check_depth(schema)
        return _from_gemini(schema)
    return schema


def _from_arguments(arguments: list[Any]) -> dict[str, Any]:
    """Docker lists a tool's parameters, each required unless it says otherwise."""
    properties, required = {}, []
    for argument in arguments:
        if isinstance(argument, str):
            argument = {"name": argument}
        if not isinstance(argument, Mapping) or not isinstance(argument.get("name"), str):
            raise InputError(f"each of the arguments should have a name, unlike {quoted(argument)}")
        member = {}
        for key, value in _without(argument, "name", "optional", "required").items():
            if value not in (None, ""):
                member["description" if key == "desc" else key] = value
        properties[argument["name"]] = member
        if argument.get("required", not argument.get("optional")):
            required.append(argument["name"])
    schema = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def _from_gemini(schema: Any) -> Any:
    """Gemini's schemas spell their types in capitals."""
    if isinstance(schema, list):
        return [_from_gemini(member) for member in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {}
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            value = value.lower()
        elif key in ("properties", "defs", "$defs") and isinstance(value, dict):
            value = {name: _from_gemini(member) for name, member in value.items()}
        elif key in ("items", "anyOf", "additionalProperties"):
            value = _from_gemini(value)
        plain[key] = value
    return plain
