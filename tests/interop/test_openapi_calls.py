"""What a document's tools do with secrets, replies and redirects, and what becomes of a bad document."""

import base64
import json
import unittest

from openapi_api import SCOPE, Api, ApiHost

DOCUMENT = """
openapi: 3.1.0
servers: [{url: "https://pets.example"}]
components:
  securitySchemes:
    key: {type: apiKey, in: query, name: key}
paths:
  /pets/{id}:
    get:
      operationId: get
      parameters:
        - {name: id, in: path, schema: {type: [string, integer]}}
        - {name: page, in: query, schema: {type: integer}}
        - {name: key, in: query, required: true}
        - {name: X-Note, in: header, schema: {type: string}}
    put:
      operationId: upload
      requestBody:
        content:
          image/png: {}
    post:
      operationId: elsewhere
      requestBody: {$ref: "bodies.yaml#/pet"}
"""
KEY, LONG = "a-secret-key", 89014103211118510720


class Calls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = ApiHost()
        cls.addClassCleanup(cls.host.close)
        cls.api, key = cls.host.api, cls.host.home / "key"
        key.write_text(KEY)
        secret = f'[secrets.key]\nfile = "{key}"\nhosts = ["{cls.api.address}"]\nas = "query:key"\n'
        cls.host.offer("pets.openapi.yml", DOCUMENT.replace("\n", "\r\n").encode("utf-16"), secret)
        cls.host.listen()

    def setUp(self):
        self.api.requests.clear()

    def get(self, reply, **arguments):
        self.api.replies[:] = [reply] if reply else []
        return self.host.call("pets", "get", {"id": "a", **arguments})

    def test_an_operation_that_cannot_be_offered_is_reported(self):
        self.assertEqual(sorted(self.host.tools()["pets"]), ["get", "upload"])
        self.assertRegex(self.host.reload()["text"], "elsewhere.*never fetched")

    def test_a_request_has_the_secret_and_keeps_long_numbers(self):
        self.assertEqual(self.get((200, {}, b"[%d]" % LONG), id=LONG), (200, [LONG]))
        [request] = self.api.requests
        self.assertEqual(request.target, f"/pets/{LONG}?key={KEY}")
        self.assertRegex(request.headers["user-agent"], "^toolcell/")
        self.assertRegex(request.headers["accept"], "^application/json")

    def test_bad_arguments_make_no_request(self):
        for name, value in [("id", ".."), ("id", ""), ("X-Note", "a\r\nB: c"), ("key", "own"), ("page", "x")]:
            status, answer = self.get(None, **{name: value})
            self.assertEqual((status, answer["fields"][0]["pointer"]), (422, f"/{name}"))
        self.assertEqual(self.api.requests, [])

    def test_an_error_keeps_its_status_text_and_wait(self):
        for operation in ("get", "upload"):
            self.api.replies[:] = [(429, {"Retry-After": "7"}, b'{"message": "slow down"}')]
            _, answer = self.host.call("pets", operation, {"id": "a"})
            self.assertRegex(answer["error"], "status 429.*slow down")
            self.assertEqual(answer["retry_after_ms"], 7000)

    def test_a_page_leads_to_the_next_without_the_secret(self):
        _, page = self.get((200, {"Link": f'</pets/a?page=2&key={KEY}>; rel="next"'}, b"[1]"))
        self.assertEqual((page["body"], page["next_arguments"]), ([1], {"id": "a", "page": 2}))
        self.assertRegex(page["next"], r"^http://.*/pets/a\?page=2")
        self.assertNotIn(KEY, page["next"])

    def test_bytes_go_both_ways(self):
        image = b"\x89PNG" + bytes(range(256))
        self.api.replies[:] = [(200, {"Content-Type": "image/png"}, image)]
        encoded = base64.b64encode(image).decode()
        _, answer = self.host.request(
            f"{SCOPE}/tools/pets/upload?full=true", {"id": "a", "body": {"base64": encoded}}
        )
        [request] = self.api.requests
        self.assertEqual((request.headers["content-type"], request.body), ("image/png", image))
        self.assertEqual(json.loads(answer)["attachments"], [{"media_type": "image/png", "data": encoded}])

    def test_a_redirect_is_held_to_the_grant(self):
        self.assertEqual(self.get((302, {"Location": "/moved"}, b"")), (200, {}))
        other = Api()
        self.addCleanup(other.close)
        status, _ = self.get((302, {"Location": f"http://{other.address}/"}, b""))
        self.assertEqual((status, other.requests), (403, []))


class BadDocuments(unittest.TestCase):
    def test_each_gets_a_clear_error_and_costs_only_itself(self):
        bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
        many = {"openapi": "3.0.0", "paths": {f"/{n}": {"get": {}} for n in range(10_001)}}
        documents = {
            "cut.openapi.json": ('{"openapi": "3.0.0",\n"paths": {', "breaks off at line 2"),
            "broken.openapi.yaml": ("openapi: 3.0.0\npaths: [a\nb: }", "at line 3"),
            "other.openapi.json": ('{"name": "a"}', "is not OpenAPI"),
            "bomb.openapi.yaml": (DOCUMENT + bomb, "16 MiB through YAML aliases"),
            "deep.openapi.yaml": ("openapi: 3.0.0\npaths:\n" + "- " * 100_000, "127 levels"),
            "huge.openapi.yaml": (DOCUMENT + "#" * (64 << 20), "64 MiB"),
            "many.openapi.json": (json.dumps(many), "10000 operations"),
        }
        with ApiHost() as host:
            for file, (text, _) in documents.items():
                host.offer(file, text)
            host.offer("pets.openapi.yaml", DOCUMENT)
            host.listen()
            report = host.reload()
            for file, (_, cause) in documents.items():
                self.assertRegex(report["text"], f"{file}.*{cause}")
            self.assertEqual(host.call("pets", "get", {"id": 1}), (200, {}))
