"""An MCP server that misbehaves as its arguments say. It uses no SDK, which would not let it.

banner      prints text on stdout, and its secret on stderr
mute        never answers
doomed      exits at once
deaf        ignores the end of stdin, and SIGTERM
family      starts a child that outlives it
paged       lists one tool a page
looping     gives the same cursor for ever
endless     gives a new cursor for ever
blank       puts its second page behind an empty cursor
trailing    ends its only page with an empty cursor
brittle     exits on `server/discover`
aloof       ignores `server/discover`
serial      answers one request at a time
hidden      lists tools that are not for a model, and one with half an emoji
offering    has instructions, a prompt and a resource
extras      lists the tools of EXTRAS
:PORT       serves Streamable HTTP, with events, or with `plain` as JSON
malformed   lists broken tools among the good
+NAME       lists one more tool, which says what it is
newest      speaks revision 2026-07-28, and leaves out the members that it requires

With $TOOLS_FILE, it lists the tools in that file, as it is at the start, and none of its own.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
if "hidden" in FLAGS:
    tools += [
        {"name": "app", "inputSchema": ANYTHING, "_meta": {"ui": {"visibility": ["app"]}}},
        {"name": "both", "inputSchema": ANYTHING, "_meta": {"ui": {"visibility": ["model"]}}},
        {"name": "task", "inputSchema": ANYTHING, "execution": {"taskSupport": "required"}},
        {"name": "halved", "inputSchema": ANYTHING, "description": "cut \ud83d"},
    ]
WHO = os.environ.get("WHO")
OFFERED = {
    "prompts/list": {"prompts": [{"name": "greet"}, {"name": f"only_{WHO}"}, {"title": "?"}]},
    "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": WHO}}]},
    "resources/list": {"resources": [{"uri": "note://1", "name": f"{WHO} {SECRET}"}]},
}
log = {"pids": [os.getpid()], "cancelled": [], "listings": 0, "called": [], "asked": []}
log["answers"] = []
faults = {}
answers = {}
writing = threading.Lock()
current = threading.local()


def write(line):
    data = line.encode().replace(b"NOT_UTF8", b"\xff")
    if port:
        return current.write(data)
    with writing:
        sys.stdout.buffer.write(data + b"\n")
        return sys.stdout.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def ask(params, message="?", gathered=False):
    """Put a question to the user, at once or when the crowd has gathered, and give the answer."""
    if gathered:
        gather(params)
    answer = answers[message] = Future()
    question = {"message": message, "requestedSchema": {"type": "object", "properties": {}}}
    send(id=message, method="elicitation/create", params=question)
    log["asked"].append(message)
    return text(answer.result())


def raw(params, line):
    """Reply with this line, where ID stands for the request's, and NOT_UTF8 for a bad byte."""
    write(line.replace("ID", str(current.id)))


def fail(params, **error):
    return {"error": error}


def afterthought(params):
    """Answer, and put a question as soon as the answer has gone."""
    send(id=current.id, **text("done"))
    log["answers"].append(ask(params, "afterthought"))


def meta(params):
    return text(params.get("_meta"))


def big(params, size, order=None):
    """Give this much text. `order` has the members of the reply, as they are to be sent."""
    reply = {"jsonrpc": "2.0", "id": current.id, **text("x" * size)}
    write(json.dumps({member: reply[member] for member in order or reply}))


def variables(params):
    return text(dict(os.environ))


def tick(params, times, every):
    for done in range(times):
        time.sleep(every)
        update = {"progressToken": params["_meta"]["progressToken"], "progress": done}
        send(method="notifications/progress", params=update)
    return text("done")


def busy(params, seconds):
    send(method="notifications/tools/list_changed")
    time.sleep(seconds)
    return text("done")


def shout(params, words, times=1, then_exit=False):
    print(words * times, end="", file=sys.stderr, flush=True)
    return os._exit(1) if then_exit else text("done")


def sabotage(params, **settings):
    """Make each `listing` or `prompt` fail, or wait for a number of callers (`crowd`)."""
    faults.update(settings, barrier=threading.Barrier(settings.get("crowd", 1)))
    return text("done")


def gather(params):
    faults["barrier"].wait()
    return text("done")


EXTRAS = {f.__name__: f for f in [ask, raw, fail, meta, big, tick, busy, shout, sabotage, gather]}
EXTRAS |= {f.__name__: f for f in [afterthought, variables]}
if "extras" in FLAGS:
    tools += [{"name": name, "inputSchema": ANYTHING} for name in EXTRAS]
if "TOOLS_FILE" in os.environ:
    with open(os.environ["TOOLS_FILE"]) as file:
        tools = [{"inputSchema": ANYTHING} | tool for tool in json.load(file)]
port = next((int(flag[1:]) for flag in FLAGS if flag.startswith(":")), None)


def text(value):
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}


def list_tools(params):
    log["listings"] += 1
    if "blank" in FLAGS:
        return (
            {"tools": tools[1:]} if "cursor" in params else {"tools": tools[:1], "nextCursor": ""}
        )
    if "trailing" in FLAGS:
        return {"tools": tools, "nextCursor": ""}
    page = int(params.get("cursor", 0))
    if "paged" in FLAGS:
        more = {"nextCursor": str(page + 1)} if page + 1 < len(tools) else {}
        return {"tools": tools[page : page + 1], **more}
    if "looping" in FLAGS or "endless" in FLAGS:
        return {"tools": tools[:1], "nextCursor": str(page + 1 if "endless" in FLAGS else 1)}
    return {"tools": tools}


def call(params):
    name, arguments = params["name"], params.get("arguments", {})
    log["called"].append(name)
    if "journal" in arguments:
        with open(arguments["journal"], "a") as journal:
            journal.write(name)
    if name in EXTRAS and "extras" in FLAGS:
        return EXTRAS[name](params, **arguments)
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
        time.sleep(60)
    return text(log if name == "log" else {"tool": name, "server": WHO})


def answer(request):
    method, params = request["method"], request.get("params", {})
    current.id = request["id"]
    if method == "initialize":
        log["capabilities"] = params["capabilities"]
        info = {"name": "unruly", "version": "1"}
        hello = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": info}
        if "offering" in FLAGS:
            hello["capabilities"] |= {"prompts": {}, "resources": {}}
            hello["instructions"] = "Add before you multiply."
        reply = {"result": {"protocolVersion": "2025-06-18", **hello}}
    elif method == "server/discover" and "newest" in FLAGS:
        reply = {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}}
    elif method == "tools/list":
        reply = faults.get("listing") or {"result": list_tools(params)}
    elif method == "tools/call":
        reply = call(params)
    elif method == "resources/read":
        reply = {"result": {"contents": [{"uri": params["uri"], "text": WHO}]}}
    elif method == "prompts/get" and "prompt" in faults:
        reply = faults["prompt"]
    elif method in OFFERED:
        reply = {"result": OFFERED[method]}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if reply:
        send(id=request["id"], **reply)


def needs_answer(message):
    method = message.get("method")
    if method is None:
        answers[message["id"]].set_result(message.get("result") or message["error"])
    if method == "notifications/cancelled":
        log["cancelled"].append(message["params"]["requestId"])
    if method == "server/discover" and "brittle" in FLAGS:
        os._exit(1)
    is_ignored = "mute" in FLAGS or (method == "server/discover" and "aloof" in FLAGS)
    return method and "id" in message and not is_ignored


class Web(BaseHTTPRequestHandler):
    """A call's `status` argument is answered as an HTTP status, and `drop` with nothing."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        arguments = message.get("params", {}).get("arguments", {})
        is_known = self.headers["Mcp-Session-Id"] == str(os.getpid())
        if status := arguments.get("status") or os.environ.get("STATUS"):
            self.begin(int(status), "text/plain")
        elif not is_known and message.get("method") != "initialize":
            self.begin(400, "application/json")
            self.wfile.write(b'{"jsonrpc":"2.0","error":{"code":-32000,"message":"No session"}}')
        elif not needs_answer(message):
            self.begin(202, "text/plain")
        elif "drop" not in arguments:
            form = b"%s" if "plain" in FLAGS else b"data: %s\n\n"
            self.begin(200, "application/json" if "plain" in FLAGS else "text/event-stream")
            current.write = lambda data: self.wfile.write(form % data)
            answer(message)

    def begin(self, status, media_type):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Mcp-Session-Id", str(os.getpid()))
        self.end_headers()

    def log_message(self, *_):
        pass


def main():
    if port:
        ThreadingHTTPServer.request_queue_size = 256
        ThreadingHTTPServer(("127.0.0.1", port), Web).serve_forever()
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
    for message in filter(needs_answer, map(json.loads, sys.stdin)):
        if "serial" in FLAGS:
            answer(message)
        else:
            threading.Thread(target=answer, args=[message], daemon=True).start()
    if "deaf" in FLAGS:
        time.sleep(60)


if __name__ == "__main__":
    main()
