"""Tool results of our own making, and any result as text."""

from mcp import types

from mcp_router.common.text import to_json


def success(value: object) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=to_json(value))])


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def blocks_of(result: types.CallToolResult) -> list[types.ContentBlock]:
    """The content, or the structured content of a server that sends nothing else."""
    if result.content or result.structured_content is None:
        return list(result.content)
    return [types.TextContent(text=to_json(result.structured_content))]


def block_text(block: types.ContentBlock) -> str:
    """A block for an API that cannot carry its kind. What is left out is named."""
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[resource: {block.uri}]"
    if not isinstance(block, types.EmbeddedResource):
        return f"[{block.mime_type} content, not shown]"
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[binary resource {block.resource.uri}, not shown]"


def result_text(result: types.CallToolResult) -> str:
    return "\n".join(map(block_text, blocks_of(result)))
