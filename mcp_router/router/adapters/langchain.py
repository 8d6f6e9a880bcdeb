"""A `ToolRouter`'s tools as LangChain tools. Needs the `[langchain]` extra."""

from typing import Any

from mcp_router.common.errors import needs_extra

with needs_extra("langchain"):
    from langchain_core.tools import BaseTool, ToolException
    from mcp import types

from mcp_router.router import ToolRouter
from mcp_router.router.results import block_text, blocks_of, result_text

__all__ = ["tools"]


async def tools(router: ToolRouter) -> list[BaseTool]:
    """The tools listed now. They are async, and each message's artifact is the whole result."""
    return [
        _RoutedTool(
            name=tool.name,
            description=tool.description or "",
            args_schema={"properties": {}} | tool.input_schema,
            response_format="content_and_artifact",
            handle_tool_error=True,
            router=router,
        )
        for tool in await router.list_tools()
    ]


class _RoutedTool(BaseTool):
    """Not a StructuredTool, which would take an argument named `config` for its own."""

    router: ToolRouter

    def _run(self, /, **arguments: Any) -> Any:
        raise NotImplementedError("MCP tools are async: use ainvoke")

    async def _arun(self, /, **arguments: Any) -> tuple[list[dict[str, Any]], types.CallToolResult]:
        result = await self.router.call_tool(self.name, arguments)
        if result.is_error:
            raise ToolException(result_text(result))
        return [_content(block) for block in blocks_of(result)], result


def _content(block: types.ContentBlock) -> dict[str, Any]:
    if isinstance(block, types.ImageContent | types.AudioContent):
        return {"type": block.type, "base64": block.data, "mime_type": block.mime_type}
    return {"type": "text", "text": block_text(block)}
