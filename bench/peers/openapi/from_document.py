"""FastMCP's server for an OpenAPI document. The arguments are the document's file and the API's address."""

import json
import sys
from pathlib import Path

import httpx2
from fastmcp import FastMCP

document = json.loads(Path(sys.argv[1]).read_text())
client = httpx2.AsyncClient(base_url=sys.argv[2])
FastMCP.from_openapi(document, client).run(show_banner=False, log_level="WARNING")
