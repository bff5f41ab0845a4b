"""A real OpenSSH server on loopback. Its users exist only in a namespace of its own, so it needs no root."""

import os
import subprocess
import sys
from pathlib import Path

PASSWORD = "correct horse battery"
HOST_KEY_TYPES = ("ed25519", "ecdsa", "rsa")
# The users, and what is special about each.
USERS = {
    "partner": "",
    "careful": "AuthenticationMethods publickey,password",
    "dropbox": "ForceCommand internal-sftp -P rename,posix-rename",
    "unruly": f"ForceCommand {sys.executable} {Path(__file__).with_name('unruly_sftp.py')}",
}
# The first namespace may mount the list of users. In the second, sshd is an ordinary user, who needs no setuid.
IN_NAMESPACE = 'mount --bind "$0" /etc/passwd && exec unshare --map-user=4242 --map-group=4242 "$@"'


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL)


def make_key(path: Path, kind: str, *options: str, passphrase: str = "") -> str:
    """Makes a key pair, and returns the private key's text."""
    output("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path, *options)
    return path.read_text()


class OpenSsh:
    def __init__(self, home: Path, port: int) -> None:
        self.home, self.port, self.address = home, port, f"127.0.0.1:{port}"
        self.files = home / "files"
        self.files.mkdir()
        hashed = output("openssl", "passwd", "-6", PASSWORD).strip()
        (home / "passwd").write_text(
            "".join(f"{it}:{hashed}:4242:4242::{self.files}:/bin/sh\n" for it in USERS)
        )
        for kind in HOST_KEY_TYPES:
            make_key(home / kind, kind)
        settings = [
            f"ListenAddress {self.address}",
            *(f"HostKey {home / it}" for it in HOST_KEY_TYPES),
            f"AuthorizedKeysFile {home / 'authorized_keys'}",
            "PidFile none",
            "StrictModes no",
            "LogLevel VERBOSE",
            "MaxStartups 100",
            "Subsystem sftp internal-sftp",
            *(f"Match User {user}\n{setting}" for user, setting in USERS.items()),
        ]
        # From 9.8 on, sshd would shut out an address whose logins keep failing, as they do in these tests.
        if subprocess.run(
            [os.environ["SSHD"], "-G", "-f", os.devnull], capture_output=True, check=False
        ).stdout.count(b"persourcepenalties"):
            settings.insert(0, "PerSourcePenalties no")
        (home / "sshd_config").write_text("\n".join(settings) + "\n")

    def start(self) -> subprocess.Popen[bytes]:
        sshd: list[str | Path] = [os.environ["SSHD"], "-D", "-e", "-f", self.home / "sshd_config"]
        with (self.home / "log").open("w") as log:
            return subprocess.Popen(
                [
                    "unshare",
                    "--map-root-user",
                    "--mount",
                    "sh",
                    "-c",
                    IN_NAMESPACE,
                    self.home / "passwd",
                    *sshd,
                ],
                stdin=subprocess.DEVNULL,
                stderr=log,
            )

    def log(self) -> str:
        return (self.home / "log").read_text()

    def public_key(self, kind: str) -> str:
        return (self.home / f"{kind}.pub").read_text()

    def fingerprint(self, name: str) -> str:
        return output("ssh-keygen", "-l", "-f", self.home / f"{name}.pub").split()[1]

    def scanned_keys(self, *options: str) -> str:
        return subprocess.check_output(
            ["ssh-keyscan", *options, "-p", str(self.port), "127.0.0.1"], text=True, stderr=subprocess.STDOUT
        )

    def authorized_key(self, name: str, kind: str, *options: str, passphrase: str = "") -> str:
        """Makes a key with which every user may log in."""
        key = make_key(self.home / name, kind, *options, passphrase=passphrase)
        with (self.home / "authorized_keys").open("a") as authorized:
            authorized.write(self.public_key(name))
        return key
