"""The Python SDK: natively, in its builder, and as two components in a real host."""

import enum
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, TypedDict
from unittest import mock

from host import HERE, TIMEOUT, TOOLCELL, Host, eventually

SDK = HERE.parents[1] / "guest-sdk/python"
TEMPLATE = HERE.parents[1] / "host/cli/templates/python"
# This environment has componentize-py, but need not be activated.
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# The SDK's folder goes into every new project, so no cache may be left in it.
sys.dont_write_bytecode = True
sys.path.insert(0, str(SDK))

from toolcell import Context, Schema, ToolError, _declare, ask_for, testing, tool
from toolcell._archive import PACKAGES, PROJECT
from toolcell._component.adapters.refusals import check_verify
from toolcell._errors import DefinitionError
from toolcell.http import Response
from toolcell.testing import FakeContext

TEXT, INTEGER, NUMBER, NULL = ({"type": it} for it in ("string", "integer", "number", "null"))
UserId = NewType("UserId", int)


class Unit(enum.Enum):
    KM = "km"
    MI = "mi"


@dataclass
class Point:
    """A place.

    Attributes:
        x: Eastwards.
    """

    x: int
    unit: Unit = Unit.KM
    tags: list[str] = field(default_factory=list)


class Named(TypedDict):
    name: str


class Person(Named, total=False):
    age: int


def fresh_declarations():
    return mock.patch.object(_declare, "declared", _declare.Declarations())


def declare(takes, gives, function):
    def subject(value: takes) -> gives:
        """A tool."""
        return function(value)

    tool(subject)


def closed(properties, *required):
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def new_project(parent, source=None):
    """Makes a project as `toolcell new` does."""
    project = Path(parent, "my project")
    shutil.copytree(SDK / "toolcell", project / "toolcell")
    for file in filter(Path.is_file, TEMPLATE.iterdir()):
        (project / file.name).write_text(file.read_text().replace("{{name}}", "demo"))
    if source is not None:
        (project / "plugin.py").write_text(source)
    return project


def python(project, *arguments, **variables):
    variables = {**os.environ, "PATH": PATH, "PYTHONDONTWRITEBYTECODE": "1", **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, check=False)


def build(project, out="out.wasm", **variables):
    return python(project, "-m", "toolcell.build", str(out), **variables)


class Types(unittest.TestCase):
    def test_a_type_gives_its_schema(self):
        unit = {**TEXT, "enum": ["km", "mi"]}
        point = {
            "x": {**INTEGER, "description": "Eastwards."},
            "unit": {**unit, "default": "km"},
            "tags": {"type": "array", "items": TEXT},
        }
        for annotation, schema in [
            (str, TEXT),
            (float, NUMBER),
            (bool, {"type": "boolean"}),
            (None, NULL),
            (Any, {}),
            (UserId, INTEGER),
            (bytes, {**TEXT, "contentEncoding": "base64"}),
            (list, {"type": "array", "items": {}}),
            (tuple[int, ...], {"type": "array", "items": INTEGER}),
            (
                tuple[int, str],
                {"type": "array", "prefixItems": [INTEGER, TEXT], "minItems": 2, "maxItems": 2},
            ),
            (dict[str, int], {"type": "object", "additionalProperties": INTEGER}),
            (int | None, {"anyOf": [INTEGER, NULL]}),
            (Literal["a", 1], {"enum": ["a", 1]}),
            (Unit, unit),
            (Annotated[int, "Why.", Schema(minimum=1)], {**INTEGER, "description": "Why.", "minimum": 1}),
            (Point, {**closed(point, "x"), "description": "A place."}),
            (Person, closed({"name": TEXT, "age": INTEGER}, "name")),
            ("list[Unit]", {"type": "array", "items": unit}),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, None, print)
                parameters = testing.describe()["operations"][0]["parameters"]
                self.assertEqual(parameters, closed({"value": schema}, "value"))

    def test_an_argument_arrives_as_its_type_and_goes_back_as_json(self):
        for annotation, given, arrives, returns in [
            (int, 3.0, 3, 3),
            (int, 10**30 + 1, 10**30 + 1, 10**30 + 1),
            (float, 3, 3.0, 3.0),
            (float | int, 2**60 + 1, 2**60 + 1, 2**60 + 1),
            (int | bool, True, True, True),
            (Literal[1, True], 1.0, 1, 1),
            (bytes, "AP8=", b"\x00\xff", "AP8="),
            (tuple[int, Unit], [1.0, "mi"], (1, Unit.MI), [1, "mi"]),
            (dict[str, tuple[int, ...]], {"a": [1]}, {"a": (1,)}, {"a": [1]}),
            (Person | Point, {"x": 1}, Point(1), {"x": 1, "unit": "km", "tags": []}),
            (Point | Person, {"name": "é"}, {"name": "é"}, {"name": "é"}),
            (list[Unit | None], ["km", None], [Unit.KM, None], ["km", None]),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, tuple[str, annotation], lambda value: (repr(value), value))
                self.assertEqual(
                    repr(testing.call("subject", {"value": given})), repr([repr(arrives), returns])
                )

    def test_an_argument_that_does_not_fit_is_blamed(self):
        for annotation, given, pointer, message in [
            (int, 1.5, "/value", "expected int"),
            (int, True, "/value", "expected int"),
            (int, 1e20, "/value", "without a point"),
            (float, 10**400, "/value", "too large"),
            (bytes, "a b", "/value", "base64"),
            (Literal[1], True, "/value", "one of 1"),
            (dict[str, list[int]], {"a/b": [1, "2"]}, "/value/a~1b/1", "found str"),
            (Point | None, {"x": "1"}, "/value/x", "expected int"),
            (Point, {"x": 1, "y": 2}, "/value", "'y' is not expected"),
            (Person, {}, "/value", "'name' is missing"),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(annotation, None, print)
                with self.assertRaises(ToolError) as refusal:
                    testing.call("subject", {"value": given})
                self.assertIn(message, refusal.exception.fields[pointer])

    def test_a_result_that_does_not_fit_is_a_failure(self):
        for annotation, result, message in [
            (list[float], [float("nan")], "at /0: expected a finite number"),
            (Any, {"a": float("inf")}, "is not JSON"),
            (Any, 1j, "type complex has no form"),
            (str, None, "expected str, found None"),
            (Point, {"x": 1}, "expected Point"),
            (dict[str, int], {1: 1}, "the key 1 does not fit"),
        ]:
            with self.subTest(annotation), fresh_declarations():
                declare(None, annotation, lambda _, result=result: result)
                self.assertRaisesRegex(ToolError, message, testing.call, "subject", {"value": None})

    def test_the_descriptor_has_texts_hints_and_requests(self):
        def measure(context: Context, length: float, *, unit: Unit = Unit.MI) -> Named:
            """Measures.

            Args:
                length (float): How far,
                    note: at most.

            Slowly.
            """

        with fresh_declarations():
            self.assertIs(tool(name="size", read_only=True)(measure), measure)
            ask_for(hosts=["a"], keyvalue=True)
            ask_for(hosts=["b", "a"])
            described = testing.describe()
        properties = {
            "length": {**NUMBER, "description": "How far, note: at most."},
            "unit": {**TEXT, "enum": ["km", "mi"], "default": "mi"},
        }
        operation = {
            "name": "size",
            "description": "Measures.\n\nSlowly.",
            "parameters": closed(properties, "length"),
            "result": {"type": "object", "properties": {"name": TEXT}, "required": ["name"]},
            "read_only": True,
        }
        requests = {"hosts": ["a", "b"], "keyvalue": True}
        self.assertEqual(described, {"operations": [operation], "requests": requests})

    def test_an_authors_mistake_says_what_is_expected(self):
        head = "from dataclasses import *\nfrom typing import *\nfrom toolcell import *\n"
        for source, message in [
            ("", "has no tools; put @tool"),
            ("@tool\ndef f(a): 'F.'", "'a' has no type; give it one, as in `a: str`"),
            (
                "@tool\ndef f(a: type[int]): 'F.'",
                "the parameter 'a': type[int] is not supported; use str, int",
            ),
            ("@tool\ndef f() -> complex: 'F.'", "the result: complex is not supported"),
            ("@tool\ndef f(a: dict[float, str]): 'F.'", "write dict[str, T]"),
            ("@tool\ndef f(a: Literal[b'a']): 'F.'", "needs values of str"),
            ("@tool\ndef f(a: 'Lost'): 'F.'", "name 'Lost' is not defined"),
            ("@tool\ndef f(*a: int): 'F.'", "cannot be passed by name"),
            ("@tool\nasync def f(): yield", "cannot yield"),
            ("@tool\ndef f(): yield", "cannot yield"),
            ("@tool\ndef f(): pass", "needs a docstring"),
            ("@tool\ndef f():\n '''F.\n\n Args:\n  b: B.\n '''", "describes 'b', which is no parameter"),
            ("@tool\ndef f(): 'F.'\n@tool\ndef f(): 'G.'", "two tools are named 'f'"),
            ("@tool(name='a b')\ndef f(): 'F.'", "letters, digits"),
            ("@tool('g')\ndef f(): 'F.'", "takes keywords only"),
            ("ask_for(hosts='a')", "takes a list"),
            ("@provider(global_=True)\ndef f(a: str): 'F.'", "give 'a' a default"),
            ("@provider(uri='a://{b}')\ndef f(): 'F.'", "{b}, which is not the name of a parameter"),
            ("@provider(uri='a://')\ndef f(b: str): 'F.'", "its URI has no {b}"),
            ("@provider\ndef f(a: Annotated[int, Schema(minimum=1)]): 'F.'", "checks no Schema"),
            ("FastMCP('a', lifespan=print)", "FastMCP(lifespan=...) is not supported"),
            ("FastMCP().tool(enabled=False)", "mcp.tool(enabled=...) is not supported"),
            ("FastMCP().prompt", "mcp.prompt is not supported"),
            ("@FastMCP().tool\nasync def f(ctx: Context): await ctx.sample('a')", "ctx.sample is not"),
        ]:
            with self.subTest(source), fresh_declarations(), tempfile.TemporaryDirectory() as folder:
                Path(folder, "mistaken.py").write_text(head + source)
                with (
                    mock.patch.object(sys, "path", [folder, *sys.path]),
                    mock.patch.dict(sys.modules),
                    self.assertRaises(DefinitionError) as mistake,
                ):
                    importlib.import_module("mistaken")
                    testing.describe()
                self.assertIn(message, str(mistake.exception))


class NativeContext(unittest.TestCase):
    def test_it_has_the_databases_that_it_is_given(self):
        context = FakeContext(databases={"shop": lambda sql, params: 3 if sql == "DELETE" else [params, {}]})
        shop = context.database("shop")
        found = shop.query("SELECT", {"photo": b"\0"}, max_rows=1)
        self.assertEqual((found.rows, found.truncated, shop.execute("DELETE")), ([{"photo": b"\0"}], True, 3))
        self.assertRaises(TypeError, shop.query, "SELECT", [object()])
        self.assertRaisesRegex(ToolError, "not granted", context.database("other").query, "SELECT")

    def test_it_grants_only_what_it_is_given(self):
        context = FakeContext(tools={"math__double": lambda n: n * 2}, store={"a": 1})
        self.assertEqual(context.call("math__double", {"n": 2}), 4)
        self.assertEqual(context.store.update("a", lambda it: it + 1), 2)
        self.assertRaisesRegex(ToolError, "1 to 512 bytes", context.store.get, "")
        bare = FakeContext()
        for attempt in (lambda: bare.call("a"), lambda: bare.store, lambda: bare.http.get("http://a.test")):
            with self.assertRaises(ToolError) as refusal:
                attempt()
            self.assertEqual(refusal.exception.kind, "denied")

    def test_a_started_call_keeps_its_result_or_its_failure(self):
        context = FakeContext(tools={"math__double": lambda n: n * 2})
        calls = [context.start("math__double", {"n": n}) for n in range(20)]
        refused, cancelled = context.start("other"), calls.pop()
        cancelled.cancel()
        self.assertEqual(calls[1].result(), 2)
        ended = [*context.as_completed([*calls, refused, calls[0]])]
        self.assertEqual(ended, [*calls, refused])
        calls[0].cancel()
        self.assertEqual([call.result() for call in calls], [*range(0, 38, 2)])
        for call, kind in [(refused, "denied"), (cancelled, "cancelled")]:
            with self.assertRaises(ToolError) as failure:
                call.result()
            self.assertEqual(failure.exception.kind, kind)
        self.assertRaisesRegex(ValueError, "another context", next, FakeContext().as_completed(calls))

    def test_it_has_a_user_only_if_given_one(self):
        self.assertIsNone(FakeContext().user())
        self.assertEqual(FakeContext(user="auth0|123").user(), "auth0|123")

    def test_a_redirect_is_followed_as_a_browser_would(self):
        for status, location, method, body, authorized in [
            (303, "/next", "GET", b"", True),
            (302, "https://A.test:443/next", "GET", b"", True),
            (307, "next", "POST", b"a=1&a=true", True),
            (308, "https://b.test/next", "POST", b"a=1&a=true", False),
        ]:
            with self.subTest(status):
                ends = {f"{method} https://{host}.test/next": Response(body=b"end") for host in "ab"}
                first = Response(status, headers={"Location": location})
                context = FakeContext(replies={"POST https://a.test": first, **ends})
                form, headers = {"a": [1, True], "b": None}, {"Authorization": "x"}
                self.assertEqual(
                    context.http.post("https://a.test", form=form, headers=headers).text(), "end"
                )
                last = context.requests[1]
                self.assertEqual((last.body, "authorization" in last.headers), (body, authorized))

    def test_a_bad_request_is_refused(self):
        client = FakeContext(replies={"GET http://a.test": Response(302, headers={"location": "/"})}).http
        for url, headers, message in [
            ("a.test", {}, "must start with"),
            ("http://me:word@a.test", {}, "user or password"),
            ("http://a.test:99999", {}, "not a usable URL"),
            ("http://a.test/b/%2E./c", {}, "without '.' and '..'"),
            ("http://a.test", {"a": "b\r\nc"}, "line break"),
            ("http://a.test", {}, "more than 10 times"),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex(ToolError, message, client.get, url, headers=headers)

    def test_a_date_to_retry_after_is_read_by_the_servers_clock(self):
        headers = {"date": "Fri, 03 May 2024 10:00:00 GMT", "retry-after": "Fri, 03 May 2024 10:01:00 GMT"}
        with self.assertRaises(ToolError) as refusal:
            Response(503, headers=headers).raise_for_status()
        self.assertEqual(refusal.exception.retry_after, 60)


class Randomness(unittest.TestCase):
    """Which top levels have a plugin loaded again in each instance."""

    PACKAGE = """
import os, random
BOUNDARY, JITTER, OWN, SEEDED = os.urandom(8), random.random(), random.Random(), random.Random(1)
"""
    WATCH = """
import json, os
from toolcell._component.randomness import TopLevelRandomness
randomness = TopLevelRandomness(os.getcwd())
with randomness.watched():
    import plugin, package
states = lambda: [package.OWN.getstate(), package.SEEDED.getstate()]
before = states()
randomness.reseed()
print(json.dumps([randomness.was_drawn, [old != new for old, new in zip(before, states())]]))
"""

    def check(self, source, is_drawn):
        with self.subTest(source), tempfile.TemporaryDirectory() as folder:
            Path(folder, "package.py").write_text(self.PACKAGE)
            project = Path(folder, "project")
            project.mkdir()
            (project / "plugin.py").write_text(f"import os, random, secrets, tempfile, uuid\n{source}")
            run = python(project, "-c", self.WATCH, PYTHONPATH=os.pathsep.join([str(SDK), folder]))
            self.assertEqual(run.stderr, "")
            self.assertEqual(json.loads(run.stdout), [is_drawn, [True, False]])

    def test_each_source_counts(self):
        for source in [
            *("secrets.token_hex()", "secrets.choice('ab')", "uuid.uuid4()", "random.Random()"),
            *("random.Random(1).seed()", "random.random()", "random.shuffle([1, 2])", "tempfile.mktemp()"),
            "from os import urandom\nclass Keys:\n    draw = urandom\nKeys().draw(1)",
            *("random.random()\nimport package", "import package\nrandom.random()"),
            "tempfile.gettempdir(), tempfile.mktemp()",
        ]:
            self.check(source, is_drawn=True)

    def test_imports_and_fixed_seeds_do_not_count(self):
        for source in [
            "import package",
            "tempfile.gettempdir()",
            "import httpx2, pydantic, requests\nhttpx2.Client(), requests.Session()",
            "random.Random(1).random(), random.SystemRandom()",
        ]:
            self.check(source, is_drawn=False)

    def test_a_top_level_that_draws_and_cannot_run_twice_fails_the_build(self):
        source = """
import sys, uuid
from toolcell import tool
assert not hasattr(sys, "registered"), "registered twice"
sys.registered = uuid.uuid4()
@tool
def nothing() -> None:
    "Does nothing."
"""
        with tempfile.TemporaryDirectory() as folder:
            run = build(new_project(folder, source))
        self.assertEqual(run.returncode, 1)
        self.assertIn("registered twice. Its top level draws random numbers", run.stderr)


class Authorities(unittest.TestCase):
    def test_only_a_bundle_inside_a_package_passes(self):
        check_verify(f"{PACKAGES}/stripe/data/ca-certificates.crt")
        for path in ["corp.pem", f"{PROJECT}/corp.pem", f"{PACKAGES}/../corp.pem", f"{PACKAGES}0/corp.pem"]:
            with self.subTest(path), self.assertRaisesRegex(OSError, "which certificates to trust"):
                check_verify(path)


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    # A request for `/meet` is answered only once as many are open as the host runs at once.
    meeting = threading.Barrier(16, timeout=TIMEOUT)
    unwanted = threading.Event()


class Site(BaseHTTPRequestHandler):
    def answer(self):
        route, _, query = self.path.partition("?")
        if route == "/unwanted":
            self.server.unwanted.set()
        if route == "/silent":
            self.rfile.read()
            return
        if route == "/meet":
            self.server.meeting.wait()
        size = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        seen = {"method": self.command, "size": size, "authorization": self.headers["Authorization"]}
        status, headers, body = {
            "/moved": (303, [("Location", "/end")], b""),
            "/busy": (429, [("Retry-After", "7")], b"slow down"),
            "/cut": (200, [("Content-Length", "100")], b"{}"),
            "/large": (200, [], b" " * (2 << 20)),
            "/meet": (200, [("Content-Type", "text/plain")], query.encode()),
            "/say": (200, [("Content-Type", "text/plain")], query.encode()),
        }.get(route, (200, [("X-Twice", "a"), ("X-Twice", "b")], json.dumps(seen).encode()))
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_REPORT = answer

    def log_message(self, *_):
        pass


class Components(unittest.TestCase):
    """The two components are built and compiled once, and run within the default limits."""

    CANARY = "a-value-of-the-builders-environment"

    @classmethod
    def setUpClass(cls):
        host = cls.host = Host("fetch")
        host.serve += ["--log", "toolcell=info,toolcell::guest=debug"]
        cls.addClassCleanup(host.close)
        site = host.enter_context(Server(("127.0.0.1", 0), Site))
        threading.Thread(target=site.serve_forever).start()
        host.callback(site.shutdown)
        address = f"127.0.0.1:{site.server_port}"
        cls.site = f"http://{address}"

        cls.project = new_project(host.home, (HERE / "python_fixture/plugin.py").read_text())
        cls.files = set(cls.project.rglob("*"))
        for name, project in [("table", SDK / "examples/table"), ("fixture", cls.project)]:
            run = build(project, host.plugins / f"{name}.wasm", CANARY=cls.CANARY)
            assert (run.returncode, run.stdout) == (0, ""), run.stderr

        (host.home / "token").write_text("s3cret")
        host.write(
            "fixture.toml",
            f"config.units = 'metric'\nlimits.reply = '1MiB'\n"
            f"allow = {{ hosts = ['{address}'], keyvalue = true, calls = ['table__summarize', 'fetch__*'] }}\n"
            f"secrets.token = {{ file = '../token', hosts = ['{address}'], shared = true }}",
        )
        host.write(
            "tenants/bare/fixture.toml", "allow = { hosts = [], keyvalue = false }\nsecrets.token.hosts = []"
        )
        host.write("fetch.toml", f"allow.hosts = ['{address}']")
        host.write("tenants/sharing/fixture.toml", "state = 'tenant'")
        # A command waits for the compiler, however long that takes, and leaves the code in the cache.
        listing = subprocess.check_output([TOOLCELL, "list", "--json", *host.serve[1:]])
        cls.tools = [it["name"] for it in json.loads(listing)]
        host.listen()

    def call(self, operation, arguments=None, tenant="acme", user=None):
        path = f"/v1/tenants/{tenant}/envs/prod/tools/{operation}"
        headers = {"Toolcell-User": user} if user else {}
        return json.loads(self.host.request(path, arguments or {}, headers)[1])

    def assert_fails(self, answer, kind, message):
        self.assertEqual(answer.get("kind"), kind, answer)
        self.assertIn(message, json.dumps(answer))

    def test_both_load(self):
        self.assertLessEqual({"table__query", "table__summarize", "fixture__about"}, set(self.tools))

    def test_a_build_takes_no_variables_and_leaves_no_files(self):
        self.assertNotIn("CANARY", self.call("fixture/snapshot")["variables"])
        self.assertEqual((self.host.plugins / "fixture.wasm").read_bytes().count(self.CANARY.encode()), 0)
        self.assertEqual(set(self.project.rglob("*")), self.files)

    def test_each_instance_has_random_numbers_of_its_own(self):
        draws = {self.call("fixture/snapshot", tenant=tenant)["random"] for tenant in ("one", "two", "three")}
        self.assertEqual(len(draws), 3)

    def test_what_the_top_level_draws_is_each_instances_own_and_not_in_the_component(self):
        one, two = (self.call("fixture/snapshot", tenant=tenant)["drawn"] for tenant in ("one", "two"))
        self.assertEqual(len({*one, *two}), 10, (one, two))
        self.assertEqual((self.host.plugins / "fixture.wasm").read_bytes().count(one[0].encode()), 0)

    def test_the_standard_librarys_late_imports_are_there(self):
        expected = [True, "xn--bcher-kva.example", ["€", "é", "a"], [["a", 2]]]
        self.assertEqual(self.call("fixture/late_imports"), expected)

    def test_values_cross_exactly(self):
        parcel = {
            "count": 10**30 + 1,
            "colour": "red",
            "data": "AP8=",
            "size": [1.5, 2],
            "label": {"text": "é"},
        }
        self.assertEqual(self.call("fixture/echo", {"parcel": parcel}), parcel)
        self.assertIs(self.call("fixture/echo", {"parcel": {**parcel, "count": 3.0}})["count"], 3)
        self.assert_fails(
            self.call("fixture/echo", {"parcel": parcel, "more": 1}), "invalid_arguments", "more"
        )

    def test_the_context_reaches_the_host(self):
        answer = self.call("fixture/about?full=true")
        about = {"scope": ["acme", "prod"], "settings": {"units": "metric"}, "secrets": [True, False]}
        self.assertEqual(answer["result"], about)
        self.assertEqual(answer["attachments"], [{"media_type": "text/plain", "data": "YXR0YWNoZWQ="}])
        eventually(lambda: "a line with a lone" in self.host.log(), "the plugin's line")

    def test_each_call_has_its_own_user_even_on_a_shared_instance(self):
        users = ["auth0|123", "bob", None, "auth0|123"]
        for tenant, expected in [("acme", ["auth0|123", "auth0|123"]), ("sharing", users)]:
            with self.subTest(tenant):
                answers = [self.call("fixture/visit", tenant=tenant, user=user) for user in users]
                self.assertEqual(answers[-1], expected)

    def test_a_failure_is_no_trap(self):
        self.assertEqual(self.call("fixture/fail", {"how": "stale"}), 0)
        for how, kind, message in [
            ("refuse", "tool", '"retry_after_ms": 1500'),
            ("blame", "invalid_arguments", '"pointer": "/how"'),
            ("raise", "tool", "KeyError: 'b'"),
            ("exit", "tool", "SystemExit: 3"),
            ("nan", "tool", "expected a finite number"),
            ("import", "tool", "packages under `dependencies`"),
            ("stale", "tool", "call has ended"),
        ]:
            with self.subTest(how):
                self.assert_fails(self.call("fixture/fail", {"how": how}), kind, message)
        eventually(lambda: re.search(r"plugin\.py.*, line \d+, in fail", self.host.log()), "the traceback")
        self.assertNotIn("_signature.py", self.host.log())

    def test_a_tool_calls_another(self):
        def relay(name, arguments):
            return self.call("fixture/relay", {"name": name, "arguments": arguments})

        self.assertEqual(relay("table__summarize", {"csv": "a\n1"})["rows"], 1)
        self.assertEqual(relay("table__summarize", {"csv": ""}), ["invalid_arguments", ["/csv"]])
        self.assertEqual(relay("table__query", {}), ["denied", []])

    def meetings(self, count):
        """The URLs of pages that must be read 16 at a time, and their texts."""
        return [f"{self.site}/meet?{n}" for n in range(count)], [str(n) for n in range(count)]

    def test_sixteen_started_calls_overlap_and_the_others_wait(self):
        urls, texts = self.meetings(48)
        self.assertEqual(self.call("fixture/gather", {"urls": urls}), texts)

    def test_a_started_call_fails_alone(self):
        answer = self.call("fixture/gather", {"urls": [7, f"{self.site}/say?a"]})
        self.assertEqual(answer, [["invalid_arguments", ["/url"]], "a"])
        answer = self.call("fixture/gather", {"urls": [""] * 17, "name": "table__query"})
        self.assertEqual(answer, [["denied", []]] * 17)

    def test_cancelled_calls_leave_their_room_or_never_start(self):
        urls = [f"{self.site}/{it}" for it in ["silent"] * 15 + ["say?won"] + ["unwanted"] * 4]
        (then, texts), lost = self.meetings(16), [["cancelled", []]]
        answer = self.call("fixture/race", {"urls": urls, "then": then})
        self.assertEqual(answer, [15, lost * 15 + ["won"] + lost * 4, texts])
        self.assertFalse(Server.unwanted.is_set())

    def test_started_calls_end_with_their_caller(self):
        self.assertEqual(self.call("fixture/abandon", {"urls": [f"{self.site}/silent"] * 17}), [])
        self.assert_fails(self.call("fixture/abandon", {"urls": []}), "tool", "call has ended")
        urls, texts = self.meetings(16)
        self.assertEqual(self.call("fixture/gather", {"urls": urls}), texts)

    def test_a_request_arrives_whole(self):
        for method, path, size, ends_at, seen in [
            ("GET", "/", 0, "/?q=a%20b", ["GET", 0]),
            ("POST", "/", 300_000, "/?q=a%20b", ["POST", 300_000]),
            ("REPORT", "/", 4096, "/?q=a%20b", ["REPORT", 4096]),
            ("POST", "/moved", 1, "/end", ["GET", 0]),
        ]:
            with self.subTest(method=method, path=path):
                reply = self.call("fixture/fetch", {"url": self.site + path, "method": method, "size": size})
                self.assertEqual([reply.get("method"), reply.get("size")], seen, reply)
                self.assertEqual((reply["url"], reply["repeated"]), (self.site + ends_at, "a, b"))
                self.assertRegex(reply["authorization"], "^Bearer ")

    def test_a_request_that_fails_says_why(self):
        for path, more, tenant, kind, message in [
            ("/busy", {}, "acme", "tool", "status 429: slow down"),
            ("/busy", {}, "acme", "tool", '"retry_after_ms": 7000'),
            ("/cut", {}, "acme", "tool", "broke off"),
            ("/large", {}, "acme", "denied", "more than 1 MiB"),
            ("/", {"header": "connection"}, "acme", "tool", "may not set the header"),
            ("/", {}, "bare", "denied", "hosts"),
            ("/", {"method": "POST", "size": 300_000}, "bare", "denied", "hosts"),
        ]:
            with self.subTest(message):
                answer = self.call("fixture/fetch", {"url": self.site + path, **more}, tenant)
                self.assert_fails(answer, kind, message)

    def test_the_store_keeps_values_and_loses_no_change(self):
        self.assertEqual(self.call("fixture/keep"), [11, [0, 10], ["red"], None, ["colour", "count"]])
        self.assertEqual(self.call("fixture/keep")[1], [11, 10])
        self.assert_fails(self.call("fixture/keep", tenant="bare"), "denied", "keyvalue")

    def test_the_example_summarizes(self):
        summary = self.call("table/summarize", {"csv": 'n,zip\n1,"00501"\n\n3,00501\n,\n8,10001\n'})
        numbers, codes = summary["columns"]
        self.assertEqual((summary["rows"], numbers["type"], numbers["missing"]), (4, "integer", 1))
        self.assertAlmostEqual(numbers["numbers"].pop("deviation"), 13**0.5)
        self.assertEqual(numbers["numbers"], {"min": 1, "max": 8, "sum": 12, "mean": 4, "median": 3})
        self.assertEqual((codes["type"], codes["commonest"]), ("text", {"00501": 2, "10001": 1}))

    def test_the_example_queries_a_large_table(self):
        csv = "kind;price\n" + "".join(f"k{n % 3};{n}.5\n" for n in range(30_000))
        sql = "SELECT kind, count(*) AS n, max(price) FROM data GROUP BY kind ORDER BY kind"
        answer = self.call("table/query", {"csv": csv, "sql": sql, "delimiter": ";", "limit": 2})
        rows = [["k0", 10_000, 29_997.5], ["k1", 10_000, 29_998.5]]
        self.assertEqual(answer, {"columns": ["kind", "n", "max(price)"], "rows": rows, "truncated": True})

    def test_the_example_blames_the_right_argument(self):
        for csv, sql, message in [
            ("a,b\n1", "SELECT 1", "expected 2 cells in row 1"),
            ("a,A", "SELECT 1", "same name"),
            ('a\n"1', "SELECT 1", "line 2 is malformed"),
            ("a", "SELECT b FROM data", "no such column"),
            ("a", "DROP TABLE data", "not authorized"),
            ("a", "", "must be a SELECT"),
        ]:
            with self.subTest(message):
                self.assert_fails(
                    self.call("table/query", {"csv": csv, "sql": sql}), "invalid_arguments", message
                )
