"""Runs an agent client against a mock model, and prints what the model was sent.

Usage: unshare --map-root-user --net python agent_session.py CALLS COMMAND...

CALLS is a JSON list of [tool, arguments], which the model asks for one after another. The model speaks
Anthropic's Messages API and OpenAI's Responses API, at `URL`.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The namespace is the session's own, so every port is free.
PORT = 8080
URL = f"http://127.0.0.1:{PORT}"
LAST_WORDS = "That is all."
# Only a test that is failing waits this many seconds.
TIMEOUT = 120


def offered_tools(request):
    """Each tool's name without the client's prefix, with the members that name it in a call."""
    found = {}
    for tool in request.get("tools", []):
        if tool.get("type") == "namespace" and "toolcell" in tool["name"]:
            found |= {it["name"]: {"namespace": tool["name"], "name": it["name"]} for it in tool["tools"]}
        elif tool.get("name", "").startswith("mcp__toolcell__"):
            found[tool["name"].removeprefix("mcp__toolcell__")] = {"name": tool["name"]}
    return found


def tool_results(request):
    """The content of each tool result in a request to either API, as text or as a list of blocks."""
    contents = (it["content"] for it in request.get("messages", []) if isinstance(it["content"], list))
    results = [it["content"] for blocks in contents for it in blocks if it["type"] == "tool_result"]
    return results + [
        it["output"] for it in request.get("input", []) if it.get("type") == "function_call_output"
    ]


def anthropic_events(number, tool, arguments):
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", **tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def openai_events(number, tool, arguments):
    if tool:
        item = {
            "type": "function_call",
            "call_id": f"call_{number}",
            **tool,
            "arguments": json.dumps(arguments),
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": LAST_WORDS}],
        }
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        dialects = {"/v1/messages": anthropic_events, "/v1/responses": openai_events}
        if not (events := dialects.get(self.path.partition("?")[0])):
            self.send_error(404)
            return
        self.server.requests.append(request)
        number = len(tool_results(request))
        name, arguments = [*self.server.calls, (None, None)][number]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(number, offered_tools(request).get(name), arguments):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def bring_up_loopback():
    names = [name for _, name in socket.if_nameindex()]
    # Some kernels give each namespace unconfigured tunnel devices too, so the routes decide.
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1, (
            f"the clients may run only where no network is, not beside {names}"
        )
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def main():
    bring_up_loopback()
    model = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    model.calls, model.requests = json.loads(sys.argv[1]), []
    threading.Thread(target=model.serve_forever, daemon=True).start()
    said = subprocess.check_output(sys.argv[2:], stdin=subprocess.DEVNULL, text=True, timeout=TIMEOUT)
    json.dump({"said": said, "requests": model.requests}, sys.stdout)


if __name__ == "__main__":
    main()
