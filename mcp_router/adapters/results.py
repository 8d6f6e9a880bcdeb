"""A tool's result as the texts and media that a model can be sent."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from mcp import types

from mcp_router.common.text import to_json

Media = types.ImageContent | types.AudioContent

_COMMON_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_SILENT_FAILURE = "The tool failed, and did not say why."


def is_common_image(media: Media) -> bool:
    """Whether `media` is an image of a type that every vendor accepts, which excludes SVG."""
    return media.mime_type in _COMMON_IMAGE_TYPES


def data_url(media: Media) -> str:
    """The `data:` URL of an image, which is the form that OpenAI accepts."""
    return f"data:{media.mime_type};base64,{media.data}"


def parts_of(result: types.CallToolResult, carries: Callable[[Media], bool]) -> list[str | Media]:
    """Split a tool's result into the texts and media to send to a model.

    Args:
        result: What the router returned.
        carries: Says whether the API accepts a given image or sound. Other media are replaced by
            a short note. So are all media in an error result, where Anthropic accepts only text.

    Returns:
        The content blocks in order, and then the structured content unless the blocks repeat it.
        Blank texts are dropped, because Anthropic refuses them. An error always has some text.

    >>> sound = types.AudioContent(data="aGk=", mime_type="audio/wav")
    >>> result = types.CallToolResult(content=[sound], structured_content={"seconds": 2})
    >>> parts_of(result, is_common_image)
    ['[audio/wav content, not shown]', '{"seconds":2}']
    """
    return [part for part in _parts(result, carries) if not _is_blank(part)]


def text_of(result: types.CallToolResult) -> str:
    """The whole result as one text, with a short note in place of each image or sound."""
    return "\n".join(map(str, _parts(result, lambda _: False)))


def flagged_text_of(result: types.CallToolResult) -> str:
    """Like `text_of`, but an error starts with "Error: ", for an API that has no error flag."""
    return f"Error: {text_of(result)}" if result.is_error else text_of(result)


def annotations_of(result: types.CallToolResult) -> dict[str, Any] | None:
    """The annotations of a result's blocks, or None if no block has any.

    The form is `{"annotations": [...]}`, with a JSON object or None for each block.
    """
    blocks = result.model_dump(mode="json", by_alias=True, exclude_none=True)["content"]
    found = [block.get("annotations") for block in blocks]
    return {"annotations": found} if any(found) else None


def _parts(result: types.CallToolResult, carries: Callable[[Media], bool]) -> list[str | Media]:
    parts: list[str | Media] = []
    for block in result.content:
        if isinstance(block, Media) and block.data and not result.is_error and carries(block):
            parts.append(block)
        else:
            parts.append(_as_text(block))
    if result.structured_content is not None and not _is_repeated(result):
        parts.append(_structured_text(result))
    if result.is_error and all(map(_is_blank, parts)):
        return [_SILENT_FAILURE]
    return parts


def _is_blank(part: str | Media) -> bool:
    return isinstance(part, str) and not part.strip()


def _as_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[resource: {block.uri}]"
    if isinstance(block, Media):
        return f"[{block.mime_type} content, not shown]"
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[binary resource {block.resource.uri}, not shown]"


def _is_repeated(result: types.CallToolResult) -> bool:
    """Whether the content blocks hold every value of the structured content.

    Only the values are compared, because servers seldom repeat the structure exactly. They wrap it
    as {"result": ...}, send one block for each item of a list, or copy the blocks into it.
    """
    said: set[str] = set()
    for block in result.content:
        said.update(_values(block.model_dump(mode="json", exclude_none=True)))
        try:
            said.update(_values(json.loads(_as_text(block))))
        except (ValueError, RecursionError):
            continue
    return said.issuperset(_values(result.structured_content))


def _values(value: Any) -> Iterator[str]:
    """Each leaf of a JSON value, as JSON text."""
    if value and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _values(member)
    else:
        yield json.dumps(value)


def _structured_text(result: types.CallToolResult) -> str:
    """The structured content as JSON, without copies of media, whose base64 would waste tokens."""
    text = to_json(result.structured_content)
    for block in result.content:
        holder = getattr(block, "resource", block)
        if data := getattr(holder, "data", None) or getattr(holder, "blob", None):
            text = text.replace(to_json(data), '"[not shown]"')
    return text
