"""A PostgreSQL and a MariaDB of one test's own, each with TLS and a small shop, and a host that is granted them."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from pg8000.native import Connection

from cluster_postgres import SUPERUSER, Postgres
from host import TIMEOUT, Host, eventually, free_port, stop

PASSWORD = "p@ss/wörd-of-the-db"
IN_URL = "p%40ss%2Fw%C3%B6rd-of-the-db"
SHOP = [
    "CREATE TABLE customers (id int PRIMARY KEY, name varchar(40) NOT NULL)",
    "CREATE TABLE orders (id bigint PRIMARY KEY, customer int REFERENCES customers (id), total decimal(30, 10))",
    "INSERT INTO customers VALUES (1, 'Ada'), (2, 'Grace')",
    "INSERT INTO orders VALUES (9007199254740993, 1, 12345678901234567890.0123456789), (2, 2, 0.5)",
]


def certify(folder):
    """Makes an authority, and `server.pem` and `server.key` for the name `localhost`. Returns the authority's file."""
    start = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    leaf = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        f"-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key {leaf}",
    ]:
        subprocess.run(f"{start} {rest}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


class PostgresShop(Postgres):
    """The users `admin`, a superuser, and `clerk`, who may read and write the shop, log in with SCRAM."""

    scheme, placeholder = "postgres", "$1"

    def create(self):
        super().create()
        self.authority, key = certify(self.home), self.home / "server.key"
        if self.owner:
            os.chown(key, self.owner["user"], self.owner["group"])
        rules = [f"{SUPERUSER} 127.0.0.1/32 trust", "all 127.0.0.1/32 md5"]
        (self.home / "data/pg_hba.conf").write_text("".join(f"host all {it}\n" for it in rules))
        self.query(f"CREATE USER admin SUPERUSER PASSWORD '{PASSWORD}'")
        self.query(f"CREATE USER clerk PASSWORD '{PASSWORD}'")
        self.query("CREATE DATABASE shop")
        for setting in ["ssl = on", f"ssl_cert_file = '{self.home}/server.pem'", f"ssl_key_file = '{key}'"]:
            self.query(f"ALTER SYSTEM SET {setting}")
        self.restart("fast")
        self.admin(
            "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO clerk",
            "ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO clerk",
            "GRANT CREATE ON SCHEMA public TO clerk",
            *SHOP,
        )

    def admin(self, *statements, database="shop"):
        """Runs statements in the shop, and returns the last one's rows as text."""
        with Connection(SUPERUSER, "127.0.0.1", database, self.port, ssl_context=False) as connection:
            rows = [connection.run(sql) for sql in statements][-1]
        return [[str(value) for value in row] for row in rows or []]

    def running(self, marker):
        """How many other statements with this text in them are running."""
        where = f"state = 'active' AND pid <> pg_backend_pid() AND strpos(query, '{marker}') > 0"
        return len(self.admin(f"SELECT pid FROM pg_stat_activity WHERE {where}"))

    def connections(self, user):
        return [pid for (pid,) in self.admin(f"SELECT pid FROM pg_stat_activity WHERE usename = '{user}'")]

    def halt(self):
        self.stop("fast")


class MariaShop(ExitStack):
    """The users `admin`, who may do everything, and `clerk`, who may do everything in the shop."""

    scheme, placeholder = "mysql", "?"

    def __init__(self):
        super().__init__()
        self.home, self.port = Path(self.enter_context(tempfile.TemporaryDirectory())), free_port()
        self.options = ["--no-defaults", f"--datadir={self.home}/data", "--innodb-log-file-size=8M"]
        self.options += ["--user=root"] if os.geteuid() == 0 else []

    @staticmethod
    def program(name):
        beside = Path(os.environ["MARIADBD"]).parent
        return shutil.which(name, path=os.pathsep.join([str(beside), str(beside.parent / "bin")]))

    def create(self):
        self.authority = certify(self.home)
        install = [*self.options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([self.program("mariadb-install-db"), *install], check=True, capture_output=True)
        self.start()
        self.client("CREATE DATABASE shop CHARACTER SET utf8mb4").check_returncode()
        users = [f"CREATE USER {it} IDENTIFIED BY '{PASSWORD}'" for it in ("admin", "clerk")]
        self.admin(
            *users, "GRANT ALL ON *.* TO admin WITH GRANT OPTION", "GRANT ALL ON shop.* TO clerk", *SHOP
        )

    def start(self):
        options = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.home}/socket"]
        options += [f"--ssl-cert={self.home}/server.pem", f"--ssl-key={self.home}/server.key"]
        options += ["--max-allowed-packet=64M", f"--log-error={self.home}/log", "--secure-file-priv="]
        self.process = subprocess.Popen(
            [os.environ["MARIADBD"], *self.options, *options], stderr=subprocess.DEVNULL
        )
        self.callback(stop, self.process)

        def is_ready():
            assert self.process.poll() is None, (self.home / "log").read_text()
            return self.client("SELECT 1").returncode == 0

        eventually(is_ready, "MariaDB")

    def client(self, sql):
        options = [
            "--no-defaults",
            f"--socket={self.home}/socket",
            "--user=root",
            "--batch",
            "--skip-column-names",
        ]
        command = [self.program("mariadb"), *options, "--default-character-set=utf8mb4", "--delimiter=;;"]
        return subprocess.run(
            command, input=sql, check=False, capture_output=True, text=True, timeout=TIMEOUT
        )

    def admin(self, *statements):
        """Runs statements in the shop, and returns their rows as text."""
        done = self.client(";;\n".join(["USE shop", *statements]))
        assert done.returncode == 0, done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    def running(self, marker):
        """How many other statements with this text in them are running."""
        where = f"id <> connection_id() AND instr(info, '{marker}')"
        return len(self.admin(f"SELECT id FROM information_schema.processlist WHERE {where}"))

    def connections(self, user):
        return [
            it for (it,) in self.admin(f"SELECT id FROM information_schema.processlist WHERE user = '{user}'")
        ]

    def halt(self):
        stop(self.process)


def started(kind, test_class):
    server = kind()
    test_class.addClassCleanup(server.close)
    server.create()
    return server


def url_of(server, user="clerk", host="127.0.0.1", options=""):
    return f"{server.scheme}://{user}:{IN_URL}@{host}:{server.port}/shop{options}"


class GrantingHost(Host):
    """Serves tests/guests/granted.rs. The file that holds a database's URL is read for each query."""

    def __init__(self, **databases):
        """Each database is its URL, or that and further keys of its entry."""
        super().__init__("granted")
        self.grant("granted", **databases)

    def grant(self, plugin, settings="", **databases):
        entries = []
        for name, database in databases.items():
            url, more = (database, "") if isinstance(database, str) else (database[0], ", " + database[1])
            self.set_url(name, url)
            entries.append(f"{{ name = '{name}', file = '{self.home / name}.url', shared = true{more} }}")
        self.write(f"{plugin}.toml", f"{settings}\nallow.databases = [{', '.join(entries)}]\n")

    def set_url(self, name, url):
        (self.home / f"{name}.url").write_text(url)

    @contextmanager
    def abandoning(self, sql):
        """Starts a query on `shop`, and hangs up without waiting for its answer."""
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as caller:
            body = json.dumps({"database": "shop", "sql": sql})
            caller.request("POST", "/v1/tenants/default/envs/default/tools/granted/sql", body)
            yield

    def call(self, tool, arguments, tenant="default"):
        """Returns whether the call succeeded, and its answer."""
        status, reply = self.request(f"/v1/tenants/{tenant}/envs/default/tools/{tool}", arguments)
        assert PASSWORD.encode() not in reply and IN_URL.encode() not in reply, reply
        return status == 200, json.loads(reply)

    def attempt(self, database, sql, params=None, tenant="default"):
        """`params` is a value, or JSON text."""
        text = params if isinstance(params, str) else json.dumps(params)
        return self.call("granted/sql", {"database": database, "sql": sql, "params": text}, tenant)

    def query(self, *arguments, **options):
        is_ok, answer = self.attempt(*arguments, **options)
        assert is_ok, (arguments, answer)
        return answer

    def value(self, *arguments, **options):
        """The one value of a result."""
        ((value,),) = (json.loads(row).values() for row in self.query(*arguments, **options)["rows"])
        return value

    def failure(self, *arguments, **options):
        """The kind and the message of a query's error."""
        is_ok, answer = self.attempt(*arguments, **options)
        assert not is_ok, (arguments, answer)
        return answer["kind"], answer["error"]
