"""An MCP server that starts at once. A call is answered with what the server was given.

Its arguments are its tools, and more of its reply to `initialize`, both as JSON.
"""

import json
import os
import sys

tools, hello = map(json.loads, sys.argv[1:3])
if mark := os.environ.get("MARK"):
    open(mark, "w").close()
for request in map(json.loads, sys.stdin):
    match request.get("method"):
        case "initialize":
            info = {"serverInfo": {"name": "listing", "version": "1"}}
            basics = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            reply = {"result": basics | info | hello}
        case "tools/list":
            reply = {"result": {"tools": tools}}
        case "tools/call":
            given = {"arguments": request["params"].get("arguments"), "words": sys.argv[3:]}
            given["env"] = {k: v for k, v in os.environ.items() if k.startswith(("MY_", "TZ"))}
            reply = {"result": {"content": [{"type": "text", "text": json.dumps(given)}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
