"""Repairing flawed messages from a server, which the SDK would drop or reject whole."""

import json
import re
from typing import Any

from mcp import types
from mcp_types.methods import CACHEABLE_METHODS
from pydantic import TypeAdapter

from mcp_router.common.errors import quoted
from mcp_router.common.limits import MAX_FILE_BYTES
from mcp_router.common.text import to_json

MALFORMED = "its reply does not follow the protocol"
TOO_LARGE = f"its reply is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_VERSION = r'"jsonrpc":\s*"2\.0"'
_ID = r'"id":\s*(\d{1,18})'
_PAYLOAD = r'"(?:result|error)"'
# A reply's id stands before its payload or after it. Any other "id" may belong to the payload.
_ID_FIRST = re.compile(rf"\{{\s*(?:{_VERSION},\s*)?{_ID},\s*(?:{_VERSION},\s*)?{_PAYLOAD}")
_ID_LAST = re.compile(
    rf"\{{\s*(?:{_VERSION},\s*)?{_PAYLOAD}.*,\s*{_ID}(?:,\s*{_VERSION})?\s*\}}\s*\Z", re.DOTALL
)


def read_message(text: str) -> types.JSONRPCMessage | None:
    """Parse a line or an event as a JSON-RPC message. Returns None if it holds no message.

    A reply that cannot be read becomes an error reply, so that its request fails at once and does
    not wait for the timeout.
    """
    try:
        return types.jsonrpc_message_adapter.validate_json(text, by_name=False)
    except ValueError:
        pass
    try:
        fields = json.loads(text, strict=False)
        # A server that truncates text can send half of an emoji's surrogate pair. Pydantic rejects
        # that, but `json` accepts it, and a round trip through UTF-16 turns it into U+FFFD.
        halves = json.dumps(fields, ensure_ascii=False).encode("utf-16", "surrogatepass")
        whole = halves.decode("utf-16", "replace")
    except (ValueError, RecursionError):
        return unread_reply(text, MALFORMED)
    try:
        return types.jsonrpc_message_adapter.validate_json(whole, by_name=False)
    except ValueError:
        return _failed_reply(json.loads(whole))


def unread_reply(text: str, why: str) -> types.JSONRPCError | None:
    """An error to replace an unreadable reply, or None if no id is at the text's start or end."""
    if '"jsonrpc"' not in text:  # a line of a server's own log may have an id too
        return None
    found = _ID_FIRST.match(text) or _ID_LAST.match(text)
    return error_reply(int(found[1]), why) if found else None


def error_reply(request_id: int, why: str, code: int = types.PARSE_ERROR) -> types.JSONRPCError:
    """The error that ends a request at once, in place of its server's reply."""
    error = types.ErrorData(code=code, message=why)
    return types.JSONRPCError(jsonrpc="2.0", id=int(request_id), error=error)


def _failed_reply(fields: Any) -> types.JSONRPCError | None:
    """An error to replace JSON that looks like a reply but is invalid, or None for other JSON."""
    match fields:
        case {"method": _}:
            return None
        case {"id": int(number), "jsonrpc": _, "error": str(said) | {"message": str(said)}}:
            return error_reply(number, said, types.INTERNAL_ERROR)
        case {"id": int(number), "jsonrpc": _} | {"id": int(number), "result": _}:
            return error_reply(number, MALFORMED)
    return None


def with_defaults(method: str, result: dict[str, Any]) -> dict[str, Any]:
    """Add the members that revision 2026-07-28 requires in a result, and many servers omit."""
    asks = "inputRequests" in result or "requestState" in result
    defaults: dict[str, Any] = {"resultType": "input_required" if asks else "complete"}
    if method in CACHEABLE_METHODS:
        defaults |= {"ttlMs": 0, "cacheScope": "private"}
    return result | {key: value for key, value in defaults.items() if result.get(key) is None}


def repair_result(result: dict[str, Any]) -> dict[str, Any]:
    """Make a tool result's content a list of valid blocks.

    Missing content becomes an empty list, and an unknown or invalid block becomes a text block.
    """
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    return result | {"content": [_repaired_block(block) for block in blocks]}


def _repaired_block(block: Any) -> Any:
    match block:
        case {"type": "text", "text": str()} if len(block) == 2:  # nearly every block
            return block
        case {"type": str()} if _is_valid(block):
            return block
        case str(text) | {"text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": kind, "data": str()}:  # base64 is of no use to a model
            return {"type": "text", "text": f"[content of type {quoted(kind)}, not shown]"}
    return {"type": "text", "text": to_json(block)}


def _is_valid(block: dict[str, Any]) -> bool:
    try:
        _BLOCK.validate_python(block, by_name=False, strict=True)
    except ValueError:
        return False
    return True
