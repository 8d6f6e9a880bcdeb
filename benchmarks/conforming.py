"""`conforming.py PORT`: a server with what the official conformance suite asks of one."""

import sys
import warnings
from typing import Any

import anyio
import uvicorn
from mcp import MCPDeprecationWarning, MCPError, types
from mcp.server import Server, ServerRequestContext

warnings.simplefilter("ignore", MCPDeprecationWarning)

Json = dict[str, Any]


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Hi"}}


def form(**fields: Json) -> Json:
    return {"type": "object", "properties": fields}


def question(field: str, kind: str = "string") -> Json:
    asked = {"message": f"Your {field}?", "requestedSchema": form(**{field: {"type": kind}})}
    return {"method": "elicitation/create", "params": asked}


IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
TITLED = [{"const": "value1", "title": "First"}, {"const": "value2", "title": "Second"}]
SAMPLE = {"messages": [{"role": "user", "content": text("Say hello.")}], "maxTokens": 9}
SAMPLING, ROOTS = {"method": "sampling/createMessage", "params": SAMPLE}, {"method": "roots/list"}
CONTENT = {
    "test_simple_text": [text("Hello")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": "aGk=", "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded")],
    "test_multiple_content_types": [text("Hello"), IMAGE, embedded("test://mixed")],
}
FORMS = {
    "test_elicitation": form(username={"type": "string"}, email={"type": "string"}),
    "test_elicitation_sep1034_defaults": form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle={"type": "string", "enum": ["option1", "option2"]},
        titledSingle={"type": "string", "oneOf": TITLED},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": ["option1"]}},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    ),
}
ROUNDS = {
    f"test_input_required_result_{name}": rounds
    for name, rounds in {
        "elicitation": [{"user_name": question("name")}],
        "sampling": [{"capital_question": SAMPLING}],
        "list_roots": [{"client_roots": ROOTS}],
        "request_state": [{"confirm": question("ok", "boolean")}],
        "tampered_state": [{"confirm": question("ok", "boolean")}],
        "multiple_inputs": [{"user_name": question("name"), "hi": SAMPLING, "where": ROOTS}],
        "multi_round": [{"step1": question("name")}, {"step2": question("color")}],
        "capabilities": [{"greeting": SAMPLING}],
        "prompt": [{"user_context": question("context")}],
    }.items()
}
OTHERS = [
    "test_error_handling",
    "test_tool_with_logging",
    "test_tool_with_progress",
    "test_sampling",
    "test_missing_capability",
]
PROMPTS = {
    "test_simple_prompt": lambda given: text("Hello"),
    "test_prompt_with_arguments": lambda given: text(str(given)),
    "test_prompt_with_embedded_resource": lambda given: embedded(given["resourceUri"]),
    "test_prompt_with_image": lambda given: IMAGE,
    "test_input_required_result_prompt": lambda given: text("Hello"),
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Hello"},
    "test://static-binary": {"mimeType": "image/png", "blob": "aGk="},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Hello"},
    "test://template/123/data": {"mimeType": "application/json", "text": '{"id": "123"}'},
}


def next_round(context: ServerRequestContext, params: Any) -> types.InputRequiredResult | None:
    rounds, state = ROUNDS.get(params.name, []), params.request_state or "0"
    if not state.isdigit():
        raise MCPError(types.INVALID_PARAMS, "The state was tampered with")
    at = int(state)
    at += at < len(rounds) and rounds[at].keys() <= (params.input_responses or {}).keys()
    if at >= len(rounds):
        return None
    if SAMPLING in rounds[at].values() and not context.session.client_capabilities.sampling:
        raise MCPError(types.INVALID_PARAMS, "The client does not support sampling")
    return types.InputRequiredResult(input_requests=rounds[at], request_state=str(at))


async def call_tool(context: ServerRequestContext, params: types.CallToolRequestParams) -> Any:
    name, session, related = params.name, context.session, context.request_id
    if name in FORMS and context.protocol_version < "2026":
        await session.elicit_form("Fill this in.", FORMS[name], related)
    elif name in FORMS and not params.input_responses:
        asked = types.ElicitRequestFormParams(message="Fill this in.", requested_schema=FORMS[name])
        return types.InputRequiredResult(input_requests={"form": types.ElicitRequest(params=asked)})
    elif name == "test_sampling":
        messages = [types.SamplingMessage.model_validate(SAMPLE["messages"][0])]
        await session.create_message(messages, max_tokens=9, related_request_id=related)
    elif name == "test_missing_capability" and not session.client_capabilities.sampling:
        needed = {"requiredCapabilities": {"sampling": {}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "It needs sampling", needed)
    elif name.startswith("test_tool_with"):
        for done in (0, 50, 100):
            await session.report_progress(done, 100)
            if name.endswith("logging"):
                await session.send_log_message("info", done, related_request_id=related)
            await anyio.sleep(0.05)
    content = CONTENT.get(name, [text("Hello, state-ok")])
    done = types.CallToolResult(content=content, is_error=name == "test_error_handling")
    return next_round(context, params) or done


async def get_prompt(context: ServerRequestContext, params: types.GetPromptRequestParams) -> Any:
    message = {"role": "user", "content": PROMPTS[params.name](params.arguments)}
    return next_round(context, params) or types.GetPromptResult(messages=[message])


async def read_resource(context: object, params: types.ReadResourceRequestParams) -> Any:
    if params.uri not in RESOURCES:
        raise MCPError(types.INVALID_PARAMS, "No such resource", {"uri": params.uri})
    return types.ReadResourceResult(contents=[{"uri": params.uri, **RESOURCES[params.uri]}])


def always(result: types.Result) -> Any:
    async def handler(context: object, params: object) -> types.Result:
        return result

    return handler


def named(names: Any, **fields: Any) -> list[Any]:
    return [{"name": name, "description": "For a test.", **fields} for name in names]


tools = named([*CONTENT, *FORMS, *ROUNDS, *OTHERS], inputSchema={"type": "object"})
resources = [each | {"uri": each["name"]} for each in named(list(RESOURCES)[:-1])]
templates = named(["data"], uriTemplate="test://template/{id}/data")
server = Server(
    "conforming",
    version="1",
    on_list_tools=always(types.ListToolsResult(tools=tools)),
    on_call_tool=call_tool,
    on_list_prompts=always(types.ListPromptsResult(prompts=named(PROMPTS))),
    on_get_prompt=get_prompt,
    on_list_resources=always(types.ListResourcesResult(resources=resources)),
    on_list_resource_templates=always(
        types.ListResourceTemplatesResult(resource_templates=templates)
    ),
    on_read_resource=read_resource,
    on_subscribe_resource=always(types.EmptyResult()),
    on_unsubscribe_resource=always(types.EmptyResult()),
    on_set_logging_level=always(types.EmptyResult()),
    on_completion=always(types.CompleteResult(completion=types.Completion(values=["paris"]))),
)
uvicorn.run(server.streamable_http_app(), port=int(sys.argv[1]), log_level="critical")
