"""A `ToolRouter` as a pydantic-ai toolset. Needs the `[pydantic-ai]` extra."""

from base64 import b64decode
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from mcp_router.common.errors import needs_extra

with needs_extra("pydantic-ai"):
    from mcp import types
    from pydantic_ai import BinaryContent, RunContext, ToolDefinition, ToolFailed
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from mcp_router.router import ToolRouter
from mcp_router.router.results import block_text, blocks_of, result_text

__all__ = ["RouterToolset"]

_UNCHECKED = SchemaValidator(core_schema.any_schema())  # the router checks, with a better message


class RouterToolset(AbstractToolset[Any]):
    """Lists the router's tools afresh at each step. The model is shown an error result."""

    def __init__(self, router: ToolRouter) -> None:
        self._router = router

    @property
    def id(self) -> str | None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            tool.name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=tool.name,
                    description=tool.description,
                    parameters_json_schema=tool.input_schema,
                ),
                max_retries=ctx.max_retries,
                args_validator=_UNCHECKED,
            )
            for tool in await self._router.list_tools()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        result = await self._router.call_tool(name, tool_args)
        if result.is_error:  # not ModelRetry: all tools would share one meta-tool's retries
            raise ToolFailed(result_text(result))
        parts = [_part(block) for block in blocks_of(result)]
        return parts[0] if len(parts) == 1 else parts


def _part(block: types.ContentBlock) -> str | BinaryContent:
    if isinstance(block, types.ImageContent | types.AudioContent):
        return BinaryContent(b64decode(block.data), media_type=block.mime_type)
    return block_text(block)
