"""An MCP server that misbehaves as its arguments say. It uses no SDK, which would not let it.

banner      prints text on stdout, and its secret on stderr
mute        never answers
doomed      exits at once
deaf        ignores the end of stdin, and SIGTERM
family      starts a child that outlives it
paged       lists one tool a page
looping     gives the same cursor for ever
endless     gives a new cursor for ever
malformed   lists broken tools among the good
+NAME       lists one more tool, which says what it is
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time

FLAGS = sys.argv[1:]
SECRET = os.environ.get("SECRET", "")
ANYTHING = {"type": "object"}
SUM = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/number"}, "b": {"type": "number"}},
    "required": ["a", "b"],
    "$defs": {"number": {"type": "number"}, "unused": {"type": "string"}},
}
RICH = {
    "content": [
        {"type": "text", "text": "hi", "annotations": {"audience": ["user"], "priority": 0.5}},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "note://1", "text": "inline"}},
        {"type": "resource_link", "uri": "note://2", "name": "two"},
    ],
    "structuredContent": {"count": None},
    "isError": False,
}
tools = [
    {"name": "add", "description": "Add two numbers.", "inputSchema": SUM},
    {
        "name": "rich",
        "description": "Give every kind of content.",
        "inputSchema": ANYTHING,
        "outputSchema": {"type": "object", "required": ["absent"]},
        "annotations": {"readOnlyHint": True},
    },
    *(
        {"name": name, "inputSchema": ANYTHING}
        for name in ["crash", "freeze", "grow", "leak", "log", "slow"]
    ),
    *({"name": flag[1:], "inputSchema": ANYTHING} for flag in FLAGS if flag.startswith("+")),
]
if "malformed" in FLAGS:
    tools += [
        {"name": "bare", "inputSchema": {}},
        {"name": "odd_ref", "inputSchema": {"type": "object", "$ref": os.environ.get("REF", "#")}},
        {"name": "listy", "inputSchema": {"type": "array"}},
        {"description": "No name."},
        "text",
    ]
log = {"pids": [os.getpid()], "cancelled": []}
writing = threading.Lock()


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}


def list_tools(params):
    page = int(params.get("cursor", 0))
    if "paged" in FLAGS:
        more = {"nextCursor": str(page + 1)} if page + 1 < len(tools) else {}
        return {"tools": tools[page : page + 1], **more}
    if "looping" in FLAGS or "endless" in FLAGS:
        return {"tools": tools[:1], "nextCursor": str(page + 1 if "endless" in FLAGS else 1)}
    return {"tools": tools}


def call(params):
    name, arguments = params["name"], params.get("arguments", {})
    if "journal" in arguments:
        with open(arguments["journal"], "a") as journal:
            journal.write(name)
    if name == "add":
        return text(arguments["a"] + arguments["b"])
    if name == "rich":
        return {"result": RICH | arguments}
    if name == "crash":
        os._exit(1)
    if name == "freeze":
        writing.acquire()  # so that nothing is ever sent again
    if name == "grow":
        tools.append({"name": "bake", "description": "Bake bread.", "inputSchema": ANYTHING})
        send(method="notifications/tools/list_changed")
    if name == "leak":
        return {"error": {"code": -32000, "message": f"the key {SECRET} was refused"}}
    if name == "slow":
        if token := params.get("_meta", {}).get("progressToken"):
            update = {"progressToken": token, "progress": 1, "total": 2, "message": "half"}
            send(method="notifications/progress", params=update)
        time.sleep(arguments.get("seconds", 60))
    return text(log if name == "log" else {"tool": name, "server": os.environ.get("WHO")})


def answer(request):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        info = {"name": "unruly", "version": "1"}
        hello = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": info}
        reply = {"result": {"protocolVersion": "2025-06-18", **hello}}
    elif method == "tools/list":
        reply = {"result": list_tools(params)}
    elif method == "tools/call":
        reply = call(params)
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    send(id=request["id"], **reply)


def main():
    if "banner" in FLAGS or "doomed" in FLAGS:
        print(f"Welcome! \x1b[2J {SECRET}", flush=True)
        print(f"starting with {SECRET}", file=sys.stderr, flush=True)
    if "doomed" in FLAGS:
        return
    if "deaf" in FLAGS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "family" in FLAGS:
        nap = [sys.executable, "-c", "import time; time.sleep(60)"]
        log["pids"].append(subprocess.Popen(nap, stdin=subprocess.DEVNULL).pid)
    for message in map(json.loads, sys.stdin):
        if message["method"] == "notifications/cancelled":
            log["cancelled"].append(message["params"]["requestId"])
        elif "id" in message and "mute" not in FLAGS:
            threading.Thread(target=answer, args=[message], daemon=True).start()
    if "deaf" in FLAGS:
        time.sleep(60)


if __name__ == "__main__":
    main()
