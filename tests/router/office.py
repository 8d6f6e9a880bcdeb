"""A small server with descriptions, hints and instructions. It answers with the call that it got.

It uses no SDK, so that it starts at once. A call with a `refuse` argument fails with that text.
"""

import json
import sys

INSTRUCTIONS = "Sign every letter. " + "Keep the carbon copy. " * 40 + "Never fold a photograph."
TEXT = {"type": "string"}


def tool(name, description, *, read_only=False, **members):
    schema = {"type": "object", "properties": members, "required": list(members)}
    hints = {"readOnlyHint": read_only}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


TOOLS = [
    tool("send_letter", "Send a letter by post.", to=TEXT),
    tool("read_letter", "Read a letter.", read_only=True),
    tool("shred_letter", "Shred a letter."),
    tool("book_room", "Book a meeting room.", room=TEXT | {"pattern": "^(R+)+$"}),
    tool("brew", "Brew a pot of coffee.") | {"enabled": False, "scopes": ["kitchen"]},
]


def result(method, params):
    if method == "initialize":
        info = {"name": "office", "version": "1"}
        hello = {"capabilities": {"tools": {}}, "serverInfo": info, "instructions": INSTRUCTIONS}
        return {"protocolVersion": "2025-06-18", **hello}
    if method == "tools/list":
        return {"tools": TOOLS}
    if method == "tools/call":
        refusal = params.get("arguments", {}).get("refuse")
        text = refusal or json.dumps({"tool": params["name"], "args": params.get("arguments")})
        return {"content": [{"type": "text", "text": text}], "isError": bool(refusal)}
    return None


for request in map(json.loads, sys.stdin):
    if "id" in request:
        found = result(request["method"], request.get("params", {}))
        reply = {"result": found} if found else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
