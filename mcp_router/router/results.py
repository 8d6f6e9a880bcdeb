"""Building the router's own tool results, and reading the results of servers."""

from mcp import types

from mcp_router.common.text import to_json

_MOST_READ = 2_000


def success(value: object) -> types.CallToolResult:
    """A result whose text is the value as JSON."""
    return types.CallToolResult(content=[types.TextContent(text=to_json(value))])


def failure(message: str) -> types.CallToolResult:
    """An error result, for the model to read."""
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def blocks_of(result: types.CallToolResult) -> list[types.ContentBlock]:
    """A result's content blocks. If it has only structured content, that becomes a text block."""
    if result.content or result.structured_content is None:
        return list(result.content)
    return [types.TextContent(text=to_json(result.structured_content))]


def start_of_text(result: types.CallToolResult) -> str:
    """Enough of a result's text to tell what an error is about."""
    texts = [block.text for block in blocks_of(result) if isinstance(block, types.TextContent)]
    return " ".join(texts)[:_MOST_READ]
