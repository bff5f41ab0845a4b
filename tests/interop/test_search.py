"""`search_tools` among GitHub's operations. The requests in tests/data/github-search are model-labelled."""

import json
import unittest

from host import HERE, Host
from openapi_documents import GITHUB, unpacked

# The share of each file's requests whose operation must be among the first five.
FLOORS = {"plain-tuning": 0.9, "plain-held-out": 0.9, "oblique-tuning": 0.75, "oblique-held-out": 0.7}


class Search(unittest.TestCase):
    def test_a_request_finds_its_operation_among_the_first_five(self):
        with Host() as host:
            host.write("gh.openapi.json", next(unpacked(GITHUB).rglob("*.json")).read_bytes())
            host.serve += ["--offer", "search"]
            host.listen()
            names = {it["name"]: it["operation"] for it in json.loads(host.run("list", "--json").stdout)}

            def is_found(case):
                path = "/v1/tenants/acme/envs/prod/tools/toolcell/search_tools"
                status, body = host.request(path, {"query": case["request"]})
                self.assertEqual(status, 200, body)
                found = {names[tool["name"]] for tool in json.loads(body)["tools"]}
                return any(it.replace("/", "_") in found for it in case["operations"])

            for file, floor in FLOORS.items():
                lines = (HERE.parent / f"data/github-search/{file}.jsonl").read_text().splitlines()
                share = sum(is_found(json.loads(line)) for line in lines) / len(lines)
                print(f"{file}: {share:.1%} of {len(lines)}")
                with self.subTest(file):
                    self.assertGreaterEqual(share, floor)
