"""An MCP server on standard input and output. It passes each request to the URL in its argument."""

import json
import os
import sys
from urllib.request import ProxyHandler, Request, build_opener

opener = build_opener(ProxyHandler({}))
for line in sys.stdin:
    if "id" in json.loads(line):
        request = Request(sys.argv[1], line.encode(), {"Mcp-Session-Id": str(os.getpid())})
        with opener.open(request) as answer:
            print(answer.read().decode(), flush=True)
