"""A PostgreSQL of one test's own, which it may stop, crash or freeze. It syncs its writes to the disk."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pg8000.native import Connection

from host import TIMEOUT, free_port

PROGRAMS = Path(os.environ["PG_CTL"]).parent
SUPERUSER = "toolcell"


def send(number, pid):
    # A backend ends when its client leaves.
    with suppress(ProcessLookupError):
        os.kill(pid, number)


@contextmanager
def frozen(pids):
    with ExitStack() as thaw:
        for pid in pids:
            thaw.callback(send, signal.SIGCONT, pid)
            send(signal.SIGSTOP, pid)
        yield


class Postgres(ExitStack):
    """A PostgreSQL server. Closing it stops the server and removes its data."""

    def __init__(self):
        super().__init__()
        self.home, self.port = Path(self.enter_context(tempfile.TemporaryDirectory())), free_port()
        self.owner = {}
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.home, nobody.pw_uid, nobody.pw_gid)
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def create(self):
        self.run("initdb", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", "-U", SUPERUSER)
        (self.home / "data/postgresql.auto.conf").write_text(
            f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\nfsync = on\n"
        )
        self.callback(self.end)
        self.start()

    def run(self, program, *arguments):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        done = subprocess.run(
            [PROGRAMS / program, *arguments],
            check=False,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            cwd=self.home,
            env=variables | {"PGDATA": str(self.home / "data")},
            **self.owner,
        )
        log = self.home / "log"
        assert done.returncode == 0, (program, done.stderr, log.exists() and log.read_text())

    def start(self):
        self.run("pg_ctl", "start", "--wait", "--log", "log")

    def stop(self, mode):
        self.run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode):
        self.run("pg_ctl", "restart", "--wait", "--log", "log", "--mode", mode)

    def end(self):
        if (self.home / "data/postmaster.pid").exists():
            self.stop("immediate")

    @contextmanager
    def frozen(self):
        postmaster = int((self.home / "data/postmaster.pid").read_text().split()[0])
        # The postmaster is frozen first, so that it starts no child after they were listed.
        with frozen([postmaster]):
            table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="], text=True)
            rows = (map(int, line.split()) for line in table.splitlines())
            with frozen([pid for pid, parent in rows if parent == postmaster]):
                yield

    def url(self, database="postgres"):
        return f"postgres://{SUPERUSER}@127.0.0.1:{self.port}/{database}"

    def query(self, sql):
        with Connection(SUPERUSER, "127.0.0.1", "postgres", self.port) as connection:
            return connection.run(sql)
