"""A model-written MCP server that misbehaves on request. It speaks on stdio, or with `http` on a port that it prints.

Over HTTP, `/mcp` answers in JSON, `/stream` in events, and `/sse` is the transport of 2024-11-05.
"""

import json
import os
import queue
import subprocess
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

OBJECT = {"type": "object"}
EMAIL = {"type": "string", "pattern": r"^(?!\.)[a-z.]+@[a-z.]+$"}
TOOLS = [
    {"name": "echo", "inputSchema": OBJECT},
    {"name": "reply", "inputSchema": OBJECT},
    {
        "name": "about",
        "inputSchema": OBJECT,
        "annotations": {"title": "About", "readOnlyHint": True, "openWorldHint": False},
    },
    {
        "name": "mail.send",
        "inputSchema": {"properties": {"to": EMAIL}, "anyOf": [{"required": ["to"]}, {"required": ["id"]}]},
        "annotations": {"destructiveHint": False},
    },
]
ODD_TOOLS = [{"name": name, "inputSchema": OBJECT} for name in ["搜索", "查询", "a.b", "a_b"]]
ODD_TOOLS += [{"name": "bare"}, 7]
# A confined process has no number of its own to be told by.
state = {"process": uuid.uuid4().hex, "lists": 0, "refusals": 0, "status": 200}


def messages(request):
    """The messages that the server sends for a request. The last is the response."""
    parameters = request.get("params") or {}
    arguments = parameters.get("arguments") or {}
    if request["method"] == "initialize":
        while "GATE" in os.environ and not Path(os.environ["GATE"]).exists():
            time.sleep(0.02)
        info = {"name": "mock", "version": "1"}
        answer = {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        }
    elif request["method"] == "tools/list":
        state["lists"] += 1
        answer = {"result": {"tools": TOOLS + (ODD_TOOLS if "ODD" in os.environ else [])}}
        if "ENDLESS" in os.environ:
            large = {"name": "large", "inputSchema": OBJECT, "description": "x" * (3 << 20)}
            answer = {"result": {"tools": [large], "nextCursor": "more"}}
    elif parameters["name"] == "about":
        about = {
            "pid": os.getpid(),
            "cwd": os.getcwd(),
            "args": sys.argv[1:],
            "env": dict(os.environ),
            **state,
        }
        answer = {"result": {"content": [], "structuredContent": about}}
    elif "shell" in arguments:
        done = subprocess.run(
            arguments["shell"], shell=True, check=False, input="", capture_output=True, text=True
        )
        outcome = {"ok": done.returncode == 0, "stdout": done.stdout, "stderr": done.stderr}
        answer = {"result": {"content": [], "structuredContent": outcome}}
    elif "say_name" in arguments:
        answer = {"result": {"content": [{"type": "text", "text": f"I am {parameters['name']}."}]}}
    elif "float" in arguments:
        answer = {"result": {"content": [], "structuredContent": {"mean": float(arguments["float"])}}}
    elif parameters["name"] == "reply":
        for step in range(arguments.get("steps", 0)):
            progress = {
                "progressToken": parameters["_meta"]["progressToken"],
                "progress": step,
                "message": "busy",
            }
            yield {"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}
        for _ in range(arguments.get("flood", 0)):
            print("chatter", file=sys.stderr)
            yield {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
        time.sleep(arguments.get("sleep", 0))
        state["status"] = arguments.get("status", 200)
        text = {"type": "text", "text": "x" * arguments.get("size", 0)}
        answer = arguments.get("answer", {"result": {"content": [text]}})
    else:
        text = {"type": "text", "text": json.dumps(arguments)}
        answer = {"result": {"content": [text], "structuredContent": arguments}}
    yield {"jsonrpc": "2.0", "id": request["id"], **answer}


class Handler(BaseHTTPRequestHandler):
    events = queue.Queue()

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def send_events(self, events, first=b""):
        self.begin(200, content_type="text/event-stream")
        self.wfile.write(first)
        for event in events:
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def do_GET(self):
        if self.path != "/sse":
            return self.begin(405)
        Handler.events = queue.Queue()
        self.send_events(iter(Handler.events.get, None), b"event: endpoint\ndata: /messages\n\n")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/moved":
            self.begin(307, location="/mcp")
        elif self.path == "/away":
            self.begin(307, location=f"http://localhost:{self.server.server_port}/mcp")
        elif self.path == "/sse":
            self.begin(405)
        elif self.headers["authorization"] != "Bearer open-sesame":
            self.begin(401)
        elif "id" not in request:
            self.begin(202)
        elif request["method"] == "tools/list" and state["status"] != 200:
            state["refusals"] += 1
            self.begin(state["status"])
        elif self.path == "/messages":
            self.begin(202)
            for message in messages(request):
                Handler.events.put(message)
        elif self.path == "/stream":
            self.send_events(messages(request))
        else:
            self.begin(200, content_type="application/json")
            self.wfile.write(json.dumps(list(messages(request))[-1]).encode())


if sys.argv[1:] == ["http"]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
else:
    for request in map(json.loads, sys.stdin):
        for message in messages(request) if "id" in request else []:
            print(json.dumps(message), flush=True)
