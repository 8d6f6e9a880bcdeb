"""The cell as an MCP server, in which the command is a prompt and the help page a resource."""

from pathlib import Path
from typing import Any

import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from mcp_router.cell import Cell, Registration, manifest
from mcp_router.cell.standalone import StandaloneHost
from mcp_router.common.errors import InputError, unknown_name
from mcp_router.common.text import fenced, to_json

HELP_URI = f"{manifest.NAME}://help"

Context = ServerRequestContext[Any]


def cell_server(config: Path | None) -> Server[Any]:
    """Start the cell, and serve what it registers. A refused start raises `InputError`."""
    host = StandaloneHost(config)
    Cell(host).start()
    handlers = _Handlers(host.registration)
    return Server(
        manifest.NAME,
        version=manifest.VERSION,
        instructions=host.registration.hint if host.registration else None,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_read_resource=handlers.read_resource,
    )


class _Handlers:
    """The MCP request handlers. A disabled cell has no registration, so every list is empty."""

    def __init__(self, registration: Registration | None) -> None:
        self._cells = [registration] if registration else []

    async def list_tools(self, _: Context, params: object) -> types.ListToolsResult:
        harmless = types.ToolAnnotations(
            read_only_hint=True, idempotent_hint=True, open_world_hint=False
        )
        tools = [
            types.Tool(
                name=cell.tool_name,
                description=cell.tool_description,
                input_schema=cell.input_schema,
                output_schema=cell.output_schema,
                annotations=harmless,
            )
            for cell in self._cells
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, _: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        cell = self._offering(params.name, manifest.TOOL)
        try:  # indexing a large catalog must not stall other requests
            answer = await anyio.to_thread.run_sync(cell.call_tool, params.arguments)
        except InputError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = types.TextContent(text=to_json(answer))
        return types.CallToolResult(content=[text], structured_content=answer)

    async def list_prompts(self, _: Context, params: object) -> types.ListPromptsResult:
        query = types.PromptArgument(name="query", description="The task to select tools for.")
        prompts = [
            types.Prompt(
                name=cell.command_name, description=cell.command_description, arguments=[query]
            )
            for cell in self._cells
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(
        self, _: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        cell = self._offering(params.name, manifest.COMMAND)
        try:
            reply = cell.run_command((params.arguments or {}).get("query", ""))
        except InputError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        message = types.PromptMessage(role="user", content=types.TextContent(text=fenced(reply)))
        return types.GetPromptResult(messages=[message])

    async def list_resources(self, _: Context, params: object) -> types.ListResourcesResult:
        page = types.Resource(uri=HELP_URI, name=manifest.NAME, mime_type="text/markdown")
        return types.ListResourcesResult(resources=[page] if self._cells else [])

    async def read_resource(
        self, _: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        text = self._offering(params.uri, HELP_URI).help_page.read_text(encoding="utf-8")
        page = types.TextResourceContents(uri=HELP_URI, mime_type="text/markdown", text=text)
        return types.ReadResourceResult(contents=[page])

    def _offering(self, asked: str, offered: str) -> Registration:
        """The registration, if the client asked for the name on offer. Otherwise an MCP error."""
        if not self._cells or asked != offered:
            known = [offered] if self._cells else []
            raise MCPError(types.INVALID_PARAMS, unknown_name(asked, known))
        return self._cells[0]
