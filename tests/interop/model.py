"""A model's server on loopback. It answers a few characters at a time, by default with the last message.

Run as a program, it prints its address and serves until its input closes.
"""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# In place of a proper end, the connection is closed here.
DIES = "<dies>"


class Parrot(BaseHTTPRequestHandler):
    def do_GET(self):
        self.begin("application/json")
        self.wfile.write(b'{"data": [{"id": "parrot", "object": "model", "created": 1, "owned_by": "test"}]}')

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text, dies, _ = self.server.answer(request).partition(DIES)
        choices = range(request.get("n", 1))
        self.begin("text/event-stream")
        for at in range(0, len(text), 3):
            self.send(choices=[{"index": it, "delta": {"content": text[at : at + 3]}} for it in choices])
        if not dies:
            self.send(choices=[{"index": it, "delta": {}, "finish_reason": "stop"} for it in choices])
            self.send(choices=[], usage={"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3})
            self.wfile.write(b"data: [DONE]\n\n")

    def begin(self, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def send(self, **chunk):
        head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "parrot"}
        self.wfile.write(f"data: {json.dumps(head | chunk)}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer=lambda request: request["messages"][-1]["content"]):
    with ThreadingHTTPServer(("127.0.0.1", 0), Parrot) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


if __name__ == "__main__":
    with serving() as url:
        print(url, flush=True)
        sys.stdin.read()
