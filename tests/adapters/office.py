"""An MCP server with everyday tools, some with schemas that the model APIs refuse as they are."""

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

TEXT = {"type": "string"}


def tool(name, description, properties=None, hints=None, **keywords):
    schema = {"type": "object", **keywords} | ({"properties": properties} if properties else {})
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


TOOLS = [
    tool("echo", "Return the given result.", {"result": {"type": "object"}}),
    tool("create_issue", "Create an issue.", {"title": TEXT, "labels": {"type": "array"}}),
    tool(
        "delete_branch",
        "Delete a branch.",
        hints=types.ToolAnnotations(destructive_hint=True),
        anyOf=[
            {"properties": {"name": TEXT}, "required": ["name"]},
            {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
        ],
    ),
    tool("plot_point", "Plot a point.", {"at": {"type": "array", "items": [TEXT, TEXT]}}),
    tool("post_message", "Post a message to a channel.", {"text": TEXT}),
    *(tool(f"spare{n}", "Unused.") for n in range(8)),
    tool(
        "book_flight",
        "Book a flight.",
        {f"leg{n}": TEXT | {"description": "One leg of the journey. " * 8} for n in range(60)},
    ),
]


async def list_tools(context, params):
    return types.ListToolsResult(tools=TOOLS)


async def call_tool(context, params):
    done = {"content": [{"type": "text", "text": f"{params.name} is done"}]}
    return types.CallToolResult.model_validate((params.arguments or {}).get("result", done))


async def main():
    server = Server("office", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
