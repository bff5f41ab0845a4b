"""deploy/nginx.conf before fake nodes, which tell what reached them and break when they are told to."""

import socket
import unittest
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

from cluster import Nginx
from cluster_load import served
from host import TIMEOUT, free_port
from providers.base import Accept, Provider, Refuse, Reply

CALL, PROVIDER = (f"/v1/tenants/acme/envs/prod/{it}" for it in ("tools/text/stats", "context/time__now"))
SESSION = {"Toolcell-Session": "one"}


class FakeNode(Provider):
    def answer(self, request):
        return Reply(200)

    def refusal(self, status):
        return Reply(status)


class Routing(unittest.TestCase):
    def start(self, *others):
        self.nodes = [served(self, FakeNode()) for _ in range(3 - len(others))]
        self.nginx = Nginx()
        self.addCleanup(self.nginx.close)
        self.nginx.start([*others, *(it.address for it in self.nodes)])

    def requests(self):
        return [request for node in self.nodes for request in node.requests]

    def test_calls_are_spread_evenly_and_keep_their_host(self):
        self.start()
        for _ in range(30):
            self.nginx.request("POST", CALL, "key", {})
        self.assertEqual([len(it.requests) for it in self.nodes], [10] * 3)
        self.assertEqual({it.headers["Host"] for it in self.requests()}, {self.nginx.address})

    def test_mcp_goes_by_the_key_alone(self):
        self.start()
        for key in range(24):
            for headers in ({}, {"Mcp-Session-Id": f"id {key}"}, SESSION):
                self.nginx.request("POST", "/mcp", f"key-{key}", {}, headers)
        counts = [Counter(it.headers["Authorization"] for it in node.requests) for node in self.nodes]
        self.assertEqual([count for it in counts for count in it.values()], [3] * 24)
        self.assertGreater(sum(map(bool, counts)), 1)

    def test_a_dead_node_fails_nothing(self):
        for method, path, body in [("POST", CALL, {}), ("POST", "/mcp", {}), ("GET", PROVIDER, None)]:
            with self.subTest(path):
                self.start(f"127.0.0.1:{free_port()}")
                statuses = [self.nginx.request(method, path, f"key-{it}", body).status for it in range(24)]
                self.assertEqual((statuses, len(self.requests())), ([200] * 24, 24))

    def test_a_call_that_reached_a_node_is_not_repeated(self):
        for method, path, headers in [("POST", CALL, {}), ("POST", CALL, SESSION), ("GET", PROVIDER, {})]:
            with self.subTest(method=method, headers=headers):
                self.start()
                for node in self.nodes:
                    node.script.append(Accept.DROP)
                self.assertEqual(self.nginx.request(method, path, headers=headers).status, 502)
                self.assertEqual(len(self.requests()), 1)

    def test_failures_on_every_node_leave_them_in_service(self):
        for headers in ({}, SESSION):
            with self.subTest(headers=headers):
                self.start()
                for node in self.nodes:
                    node.script.extend([Refuse(503), Accept.DROP])
                answers = [self.nginx.request("POST", CALL, headers=headers) for _ in range(12)]
                self.assertEqual([it.status for it in answers[6:]], [200] * 6)
                self.assertEqual(len(self.requests()), 12)
                self.assertEqual(sum(bool(it.requests) for it in self.nodes), 1 if headers else 3)

    def test_the_largest_component_passes(self):
        self.start()
        self.assertEqual(
            self.nginx.request("PUT", "/v1/admin/plugins/big", body=bytes(128 << 20)).status, 200
        )
        self.assertEqual([len(it.body) for it in self.requests()], [128 << 20])

    def test_the_list_of_plugins_is_not_redirected(self):
        self.start()
        self.assertEqual(self.nginx.request("GET", "/v1/admin/plugins?tenant=acme").status, 200)
        self.assertEqual([it.target for it in self.requests()], ["/v1/admin/plugins?tenant=acme"])

    def test_an_event_is_passed_on_before_its_stream_ends(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(TIMEOUT)
            self.start(*[f"127.0.0.1:{listener.getsockname()[1]}"] * 3)
            with closing(HTTPConnection(self.nginx.address, timeout=TIMEOUT)) as client:
                client.request("GET", "/mcp")
                with listener.accept()[0] as node:
                    node.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: one\n\n")
                    self.assertEqual(client.getresponse().readline(), b"data: one\n")
