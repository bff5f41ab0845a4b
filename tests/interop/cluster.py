"""Three nodes on one PostgreSQL, behind an nginx that runs the file that users get."""

import json
import os
import re
import secrets
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from pathlib import Path

from cluster_postgres import Postgres
from host import HERE, TIMEOUT, TOOLCELL, announced_address, eventually, free_port, scripted, stop

# What the product promises, in seconds.
FOLLOWING, OUTAGE_WAIT, LEASE = 2, 5, 10


def answering(text):
    """A plugin whose one operation, `run`, answers this text."""
    descriptor = {"operations": [{"name": "run", "parameters": {"type": "object"}}]}
    return scripted(descriptor=json.dumps(descriptor), answer=json.dumps(text))


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes
    # The request's User-Agent, by which it is found in nginx's log.
    mark: str
    began: float
    ended: float

    def json(self):
        return json.loads(self.body)

    def expect(self, status=200):
        assert self.status == status, (self.status, self.body)
        return self.json()


@dataclass
class Tenant:
    name: str
    key: str
    key_id: str = ""

    def path(self, route):
        return f"/v1/tenants/{self.name}/envs/prod/{route}"


class Endpoint:
    """A node, or nginx."""

    address: str

    def request(self, method, path, key=None, body=None, headers=None):
        mark, began = secrets.token_hex(8), time.time()
        own = {"User-Agent": mark} | ({"Authorization": f"Bearer {key}"} if key else {})
        if isinstance(body, dict):
            body, own["Content-Type"] = json.dumps(body), "application/json"
        with closing(HTTPConnection(self.address, timeout=TIMEOUT)) as connection:
            connection.request(method, path, body, own | (headers or {}))
            reply = connection.getresponse()
            return Answer(reply.status, reply.headers, reply.read(), mark, began, time.time())

    def get(self, tenant, route):
        return self.request("GET", tenant.path(route), tenant.key)

    def post(self, tenant, route, body, headers=None):
        return self.request("POST", tenant.path(route), tenant.key, body, headers)

    def call(self, tenant, tool, **arguments):
        return self.post(tenant, f"tools/{tool}", arguments)


class Nginx(ExitStack, Endpoint):
    def start(self, nodes):
        """Starts nginx in front of `nodes`, which are three addresses."""
        self.home, port = Path(self.enter_context(tempfile.TemporaryDirectory())), free_port()
        # Under root, nginx's workers run as another user.
        self.home.chmod(0o755)
        self.address = f"127.0.0.1:{port}"
        places = {"/tmp/": f"{self.home}/", "/dev/stdout": f"{self.home}/access"}
        places |= {"listen 8080": f"listen {self.address}"}
        places |= {f"node{number}:8080": address for number, address in enumerate(nodes, 1)}
        text = (HERE / "../../deploy/nginx.conf").read_text()
        for theirs, ours in places.items():
            assert theirs in text, theirs
            text = text.replace(theirs, ours)
        (self.home / "nginx.conf").write_text(text)
        command = [os.environ["NGINX"], "-p", self.home, "-c", "nginx.conf", "-e", "stderr"]
        # nginx would take the variable NGINX for a list of inherited sockets.
        variables = {name: value for name, value in os.environ.items() if name != "NGINX"}
        with (self.home / "log").open("w") as log:
            process = subprocess.Popen([*command, "-g", "daemon off;"], stderr=log, env=variables)
        self.callback(stop, process)

        def is_listening():
            assert process.poll() is None, (self.home / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(is_listening, "nginx")

    def routes(self, answers):
        """For each answer, the address of the last node that its request was passed to."""

        def logged():
            lines = re.findall(r'"(\w+)" "(?:.* )?(\S+)"\n', (self.home / "access").read_text())
            nodes = dict(lines)
            return all(it.mark in nodes for it in answers) and nodes

        nodes = eventually(logged, "nginx's log")
        return [nodes[it.mark] for it in answers]


class Node(Endpoint):
    def __init__(self, home, variables):
        self.name, self.home = home.name, home
        (home / "plugins").mkdir(parents=True)
        variables |= {f"TOOLCELL_{it.upper()}": str(home / it) for it in ("plugins", "data")}
        with (home / "log").open("w") as log:
            self.process = subprocess.Popen(
                [TOOLCELL, "serve", "--listen", "127.0.0.1:0"],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=variables | {"NODE_NAME": self.name},
            )

    def wait_until_ready(self):
        self.address = announced_address(self.process, self.home / "log")
        eventually(lambda: self.readiness().status == 200, "the first load")

    def readiness(self):
        return self.request("GET", "/readyz")

    def is_degraded(self):
        return "Toolcell-Degraded" in self.readiness().headers

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster(ExitStack):
    """The nodes, their database and nginx. Closing it ends every process and removes the folders."""

    def start(self, settings="", own_caches=False):
        """With `own_caches` each node compiles for itself, which is slow and true to life."""
        self.home, self.own_caches = Path(self.enter_context(tempfile.TemporaryDirectory())), own_caches
        self.postgres = self.enter_context(Postgres())
        self.postgres.create()
        (self.home / "toolcell.toml").write_text(settings)
        self.variables = os.environ | {
            "TOOLCELL_DATABASE": self.postgres.url(),
            "TOOLCELL_DATA": str(self.home / "data"),
            "TOOLCELL_CONFIG": str(self.home / "toolcell.toml"),
            "TOOLCELL_CREDENTIALS_KEY": secrets.token_hex(32),
        }
        # The nodes start together on an empty database, as under Compose.
        self.nodes = at_once(self.start_node, ["node-1", "node-2", "node-3"])
        self.nginx = self.enter_context(Nginx())
        self.nginx.start([it.address for it in self.nodes])
        self.admin_key = self.keys("create", "--admin").strip()

    def start_node(self, name, database="postgres"):
        cache = self.home / name / "cache" if self.own_caches else os.environ["COMPILE_CACHE"]
        own = {"TOOLCELL_DATABASE": self.postgres.url(database), "TOOLCELL_CACHE": str(cache)}
        node = Node(self.home / name, self.variables | own)
        self.callback(stop, node.process)
        node.wait_until_ready()
        return node

    def keys(self, *arguments):
        command = [TOOLCELL, "keys", *arguments, "--log", "error"]
        return subprocess.check_output(command, text=True, env=self.variables, timeout=TIMEOUT)

    def tenant(self, name):
        """A tenant with a new key."""
        made = json.loads(
            self.keys("create", "--tenant", name, "--env", "prod", "--role", "manage", "--json")
        )
        return Tenant(name, made["key"], made["id"])

    def plugins(self, method, route, body=None, via=None):
        return (via or self.nginx).request(method, f"/v1/admin/plugins/{route}", self.admin_key, body)

    def store(self, name, component, settings=None, tenant=None):
        level = f"?tenant={tenant.name}" if tenant else ""
        self.plugins("PUT", name + level, component).expect(201)
        if settings:
            self.plugins("PUT", f"{name}/settings{level}", settings).expect(200)
        self.stored_at = time.time()

    def wait_for_followers(self):
        time.sleep(max(0, self.stored_at + FOLLOWING - time.time()))

    def follow(self, change, tenant, tool, wanted):
        """Asks every node until well after it must answer `wanted`. Returns the slowest node's lag."""
        change.expect(200)

        def lag(node):
            answers = []
            while sum(it.began > change.ended + FOLLOWING for it in answers) < 3:
                answers.append(node.call(tenant, tool))
                time.sleep(0.05)
            return max((it.began - change.ended for it in answers if it.expect(200) != wanted), default=0)

        lags = at_once(lag, self.nodes)
        assert max(lags) <= FOLLOWING, f"old answers came this many seconds after the change: {lags}"
        return max(lags)


def cluster_for(test, settings="", **choices):
    cluster = Cluster()
    test.addCleanup(cluster.close)
    cluster.start(settings, **choices)
    return cluster
