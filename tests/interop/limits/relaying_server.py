"""An MCP server on standard input and output. It passes each request to the URL in its argument."""

import json
import sys
from urllib.request import ProxyHandler, Request, build_opener
from uuid import uuid4

opener, session = build_opener(ProxyHandler({})), uuid4().hex
for line in sys.stdin:
    if "id" in json.loads(line):
        request = Request(sys.argv[1], line.encode(), {"Mcp-Session-Id": session})
        with opener.open(request) as answer:
            print(answer.read().decode(), flush=True)
