"""The body type `sftp`, against a real OpenSSH server."""

import base64
import json
import os
import socket
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import Request

from delivery import Scope, pick, serving
from host import eventually, free_port, stop
from providers import openssh, unruly_sftp

PASSPHRASE = "open sesame 123"
EVERYTHING = ["list", "get", "put", "delete"]
LIST = {"operation": "list"}


def setUpModule():
    global SSH, HOST, MUTE, CLOSED, KEY
    stack = ExitStack()
    unittest.addModuleCleanup(stack.close)
    SSH = openssh.OpenSsh(Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port())
    sshd = SSH.start()
    stack.callback(stop, sshd)
    eventually(lambda: "listening" in SSH.log() or sshd.poll() is not None, "sshd")
    assert sshd.poll() is None, SSH.log()
    KEY = SSH.authorized_key("plain", "ed25519")
    # One port takes connections and says nothing. The other is bound, and so stays closed.
    MUTE, CLOSED = (
        stack.enter_context(socket.create_server(("127.0.0.1", 0))),
        stack.enter_context(socket.socket()),
    )
    CLOSED.bind(("127.0.0.1", 0))
    others = [SimpleNamespace(address=f"127.0.0.1:{it.getsockname()[1]}") for it in (MUTE, CLOSED)]
    HOST = stack.enter_context(serving(SSH, *others))


def get(key, **more):
    return {"operation": "get", "key": key, **more}


def put(key, content="x", **more):
    return {"operation": "put", "key": key, "content": content, **more}


class Case(unittest.TestCase):
    def setUp(self):
        self.secrets = (openssh.PASSWORD, PASSPHRASE, KEY.splitlines()[3])
        self.scope = Scope(HOST, *self.secrets)
        self.folder = Path(tempfile.mkdtemp(dir=SSH.files))

    def tearDown(self):
        for secret in self.secrets:
            self.assertNotIn(secret, HOST.log())

    def record(self, timeout="2m", **more):
        body = {"tool_body_type": "sftp", "host": "127.0.0.1", "port": SSH.port, "username": "partner"}
        body |= {"host_key": SSH.public_key("ed25519"), "private_key": KEY, "folder": str(self.folder)}
        return {"name": "files", "intent": "data_exchange", "timeout": timeout, "body": body | more}

    def tool(self, **more):
        return self.scope.expect(201, "configured-tools", self.record(**more))

    def replace(self, path, record):
        request = Request(f"{HOST.url}{self.scope.path}/{path}", json.dumps(record).encode(), method="PUT")
        try:
            answer = HOST.opener.open(request)
        except HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, json.load(answer)

    def assert_fails(self, tool, arguments, kind, words):
        failure = self.scope.failure(tool, arguments)
        self.assertEqual(failure["kind"], kind, failure)
        self.assertIn(words, failure["error"])
        return failure["error"]


class Files(Case):
    def test_files_are_put_listed_got_and_deleted(self):
        tool, binary = self.tool(operations=EVERYTHING), os.urandom(700_001)
        text = base64.b64encode(binary).decode()
        stored = self.scope.call(tool, put("in/2026/é *.bin", text, encoding="base64"))
        self.assertEqual(stored, {"key": "in/2026/é *.bin", "size": len(binary), "atomic": True})
        self.assertEqual((self.folder / "in/2026/é *.bin").read_bytes(), binary)
        self.assertEqual(
            pick(self.scope.call(tool, get("in/2026/é *.bin")), "encoding", "content"), ("base64", text)
        )
        for content in ["a long first text", "tea,3 €\r\n", ""]:
            self.scope.call(tool, put("may.csv", content))
            got = self.scope.call(tool, get("may.csv"))
            self.assertEqual(pick(got, "content", "content_type", "next_offset"), (content, "text/csv", None))
        listed = self.scope.call(tool, LIST)
        self.assertEqual(pick(listed, "prefixes", "continuation_token"), (["in/"], None))
        self.assertEqual(
            listed["objects"], [{"key": "may.csv", "size": 0, "last_modified": got["last_modified"]}]
        )
        self.assertEqual(self.scope.call(tool, LIST | {"prefix": "in/2"})["prefixes"], ["in/2026/"])
        self.assertEqual(self.scope.call(tool, LIST | {"prefix": "none/"})["objects"], [])
        self.scope.call(tool, {"operation": "delete", "key": "may.csv"})
        self.assert_fails(tool, get("may.csv"), "tool", "no file 'may.csv'")
        self.assert_fails(tool, get("in"), "tool", "is a folder")
        self.assertEqual(os.listdir(self.folder), ["in"])

    def test_a_put_replaces_a_file_whole_and_keeps_its_mode_or_says_that_it_could_not(self):
        file = self.folder / "a.txt"
        for user, is_atomic in [("partner", True), ("dropbox", False)]:
            file.write_text("the old text")
            file.chmod(0o660)
            with file.open() as reader:
                stored = self.scope.call(self.tool(username=user, operations=["put"]), put("a.txt", "new"))
                self.assertEqual(
                    (stored["atomic"], reader.read()), (is_atomic, "the old text" if is_atomic else "new")
                )
            self.assertEqual((file.read_text(), file.stat().st_mode & 0o777), ("new", 0o660))
            self.assertEqual(os.listdir(self.folder), ["a.txt"])

    def test_only_reading_is_on_by_default_whatever_the_schema(self):
        lax = self.scope.expect(201, "configured-tools", self.record() | {"parameters": {"type": "object"}})
        for tool in [self.tool(folder=self.folder.name), lax]:
            self.assertEqual(self.scope.call(tool, LIST)["objects"], [])
            for arguments in [put("a"), {"operation": "delete", "key": "a"}]:
                self.assert_fails(tool, arguments, "invalid_arguments", "operation")
        self.assert_fails(lax, LIST | {"limit": 0}, "invalid_arguments", "limit")
        self.assertEqual(os.listdir(self.folder), [])

    def test_no_key_and_no_link_leads_out_of_the_folder(self):
        outside = Path(tempfile.mkdtemp(dir=SSH.files))
        (outside / "secret").write_text("theirs")
        (self.folder / "to-folder").symlink_to(outside)
        (self.folder / "to-file").symlink_to(outside / "secret")
        (self.folder / "to-nothing").symlink_to(outside / "new")
        os.mkfifo(self.folder / "pipe")
        tool, up = self.tool(operations=EVERYTHING), f"../{outside.name}/secret"
        paths = [
            up,
            f"a/../{up}",
            up.replace("/", "\\"),
            f"{outside}/secret",
            "..",
            ".. /a",
            "a\0",
            "a//b",
            "a/" * 33 + "b",
            "a" * 1025,
        ]
        links = ["to-file", "to-nothing", "to-folder/secret", "to-folder/new/a"]
        for keys, kind, words in [
            (paths, "invalid_arguments", "inside the tool's folder"),
            (links, "tool", "symbolic link"),
        ]:
            for key in keys:
                for arguments in [
                    get(key),
                    put(key),
                    {"operation": "delete", "key": key},
                    LIST | {"prefix": f"{key}/"},
                ]:
                    with self.subTest(arguments):
                        self.assert_fails(tool, arguments, kind, words)
        self.assert_fails(tool, get("pipe"), "tool", "not a plain file")
        self.assertEqual(pick(self.scope.call(tool, LIST), "objects", "prefixes"), ([], []))
        self.assertEqual([(it.name, it.read_text()) for it in outside.iterdir()], [("secret", "theirs")])

    def test_a_long_list_and_a_large_file_come_in_pages(self):
        names, tool = [f"{it:03}.txt" for it in range(250)], self.tool()
        for name in names:
            (self.folder / name).touch()
        seen, more = [], {}
        for _ in range(3):
            page = self.scope.call(tool, LIST | more)
            seen += [it["key"] for it in page["objects"]]
            more = {"continuation_token": page["continuation_token"]}
        self.assertEqual((seen, page["continuation_token"]), (names, None))

        text = "aé€🙂\n" * 300_000
        for encoding in ["utf-8-sig", "utf-16"]:
            (self.folder / "big").write_text(text, encoding=encoding)
            self.assert_fails(tool, get("big"), "tool", "Get it in pages")
            read, offset = "", 0
            while offset is not None:
                page = self.scope.call(tool, get("big", offset=offset, length=500_001))
                read, offset = read + page["content"], page["next_offset"]
            self.assertTrue(read == text, encoding)


class Logins(Case):
    def test_every_form_of_every_host_key_is_taken(self):
        forms = [SSH.scanned_keys(), "\ufeff" + SSH.scanned_keys("-H").replace("\n", "\r\n")]
        forms += [[SSH.public_key("plain"), SSH.public_key("rsa")]]
        for kind in openssh.HOST_KEY_TYPES:
            forms += [SSH.public_key(kind), SSH.fingerprint(kind), SSH.scanned_keys("-t", kind)]
        for form in forms:
            with self.subTest(form):
                self.scope.call(self.tool(host_key=form), LIST)

    def test_a_wrong_host_key_is_told_and_gets_no_login(self):
        openssh.make_key(SSH.home / "other-curve", "ecdsa", "-b", "384")
        logins = SSH.log().count(" for partner ")
        for pinned, shown in [
            (SSH.public_key("plain"), SSH.fingerprint("ed25519")),
            (SSH.fingerprint("plain"), SSH.fingerprint("rsa")),
            (SSH.public_key("other-curve"), "has no key of the pinned type"),
        ]:
            tool = self.tool(host_key=pinned, password=openssh.PASSWORD)
            self.assertIn(
                shown, self.assert_fails(tool, LIST, "tool", f"the host key of {SSH.address} does not match")
            )
        self.assertEqual(SSH.log().count(" for partner "), logins)

    def test_passwords_and_keys_of_each_type_log_in(self):
        logins = [
            {"private_key": None, "password": openssh.PASSWORD},
            {"username": "careful", "password": openssh.PASSWORD},
        ]
        logins += [{"private_key": KEY.replace("\n", it)} for it in ("\r\n", " ", "\\n")]
        for kind, *options in [["ed25519"], ["ecdsa"], ["ecdsa", "-b", "521"], ["rsa"], ["rsa", "-m", "PEM"]]:
            key = SSH.authorized_key(
                f"locked-{len(logins)}", kind, "-a", "1", *options, passphrase=PASSPHRASE
            )
            logins.append({"private_key": key, "passphrase": PASSPHRASE})
        for kind, form in [("rsa", "PEM"), ("rsa", "PKCS8"), ("ecdsa", "PEM")]:
            logins.append({"private_key": SSH.authorized_key(f"{kind}-{form}", kind, "-m", form)})
        for index, login in enumerate(logins):
            with self.subTest(index):
                self.scope.call(self.tool(**login), LIST)
        stranger = openssh.make_key(SSH.home / "stranger", "ed25519")
        for login in [
            {"private_key": None, "password": "not the one"},
            {"private_key": stranger},
            {"username": "careful"},
        ]:
            self.assert_fails(self.tool(**login), LIST, "tool", "refused the login")

    def test_a_key_may_be_a_stored_secret(self):
        secret = {"value": KEY.replace("\n", " "), "hosts": [SSH.address]}
        self.assertEqual(self.replace("secrets/ssh", secret)[0], 200)
        self.scope.call(self.tool(private_key="${stored:ssh}"), LIST)

    def test_a_bad_record_is_refused_at_its_key(self):
        locked = openssh.make_key(SSH.home / "locked", "ed25519", "-a", "1", passphrase=PASSPHRASE)
        slow = openssh.make_key(SSH.home / "slow", "ed25519", "-a", "257", passphrase=PASSPHRASE)
        for change, key, words in [
            ({"host_key": None}, "host_key", "required"),
            (
                {"host_key": SSH.scanned_keys() + f"\nother {SSH.public_key('plain')}"},
                "host_key",
                "another server",
            ),
            (
                {"host_key": SSH.scanned_keys("-H") + f"\n|1|a|b {SSH.public_key('plain')}"},
                "host_key",
                "another server",
            ),
            ({"host_key": "MD5:aa:bb"}, "host_key", "ssh-keyscan"),
            ({"host_key": f"@revoked * {SSH.public_key('rsa')}"}, "host_key", "revoked"),
            ({"host_key": SSH.public_key("ed25519") * 33}, "host_key", "more than 32"),
            ({"host": "sftp://partner@127.0.0.1"}, "host", "alone"),
            ({"port": SSH.port + 1}, "host", "[delivery] hosts"),
            ({"folder": "~/in"}, "folder", "`.`"),
            ({"private_key": None}, "password", "required"),
            ({"private_key": SSH.public_key("plain")}, "private_key", "private key's file"),
            ({"private_key": KEY * 30}, "private_key", "8 KiB"),
            ({"private_key": locked}, "passphrase", "required"),
            ({"private_key": locked, "passphrase": "not the one"}, "passphrase", "does not decrypt"),
            ({"private_key": slow, "passphrase": PASSPHRASE}, "private_key", "256 rounds"),
        ]:
            with self.subTest(key=key, words=words):
                [error] = self.scope.expect(422, "configured-tools", self.record(**change))["errors"]
                self.assertEqual(error["pointer"], f"/body/{key}")
                self.assertIn(words, error["message"])

    def test_credentials_are_kept_only_for_the_same_server(self):
        tool = self.tool()
        path = f"configured-tools/{tool['id']}"
        self.assertNotIn("private_key", tool["body"])
        for change in [
            {"port": MUTE.getsockname()[1]},
            {"host": "sftp.example"},
            {"host_key": SSH.public_key("rsa")},
            {"host_key": [SSH.public_key("ed25519"), SSH.public_key("plain")]},
        ]:
            status, refusal = self.replace(path, self.record(private_key=None, **change))
            self.assertEqual(status, 422)
            self.assertIn("must be given again", refusal["error"])
        same = self.record(private_key=None, host_key=SSH.fingerprint("ed25519"), folder=".")
        self.assertEqual(self.replace(path, same)[0], 200)
        self.assertIn(f"{self.folder.name}/", self.scope.call(tool, LIST)["prefixes"])


class BadServers(Case):
    def test_a_server_that_is_down_or_lacks_the_folder_is_told(self):
        self.assert_fails(
            self.tool(port=CLOSED.getsockname()[1]), LIST, "unavailable", "refused the connection"
        )
        self.assert_fails(self.tool(folder="missing"), LIST, "tool", "folder 'missing': No such file")

    def test_a_server_that_misbehaves_is_bounded(self):
        def tool(way, **more):
            return self.tool(username="unruly", folder=way, **more)

        self.assert_fails(tool("endless"), LIST, "tool", "more than 100000 entries")
        self.assert_fails(tool("endless"), get("a"), "tool", "Get it in pages")
        self.assert_fails(tool("flood"), LIST, "unavailable", "connection")
        self.assert_fails(tool("too-much"), get("a"), "unavailable", "connection")
        self.assert_fails(tool("huge-packet"), get("a"), "unavailable", "not SFTP")
        self.assert_fails(tool("silent", timeout="2s"), LIST, "timeout", "did not answer")
        rude = self.assert_fails(tool("rude"), LIST, "tool", "could not list")
        self.assertTrue(len(rude) < 500 and rude.isprintable(), rude)
        self.assertEqual([it["key"] for it in self.scope.call(tool("odd-names"), LIST)["objects"]], ["fine"])
        got = self.scope.call(tool("short-reads"), get("a"))
        self.assertEqual(got["content"].encode(), unruly_sftp.SHORT_READS_CONTENT)

    def test_a_tenant_has_eight_connections_which_end_with_their_calls(self):
        tool = self.tool(port=MUTE.getsockname()[1])
        with ThreadPoolExecutor(9) as pool, ExitStack() as stack:
            calls = [pool.submit(self.scope.failure, tool, LIST) for _ in range(9)]
            MUTE.settimeout(60)
            held = [stack.enter_context(MUTE.accept()[0]) for _ in range(8)]
            neighbour = Scope(HOST)
            neighbour.call(neighbour.expect(201, "configured-tools", self.record()), LIST)
            MUTE.settimeout(0)
            self.assertRaises(BlockingIOError, MUTE.accept)
            MUTE.settimeout(60)
            held[0].close()
            stack.enter_context(MUTE.accept()[0])
        for call in calls:
            self.assertIn("did not answer as an SSH server", call.result()["error"])

        self.assert_fails(
            self.tool(port=MUTE.getsockname()[1], timeout="1s"), LIST, "timeout", "did not answer"
        )
        with MUTE.accept()[0] as abandoned, abandoned.makefile("rb") as stream:
            abandoned.settimeout(60)
            self.assertTrue(stream.read().startswith(b"SSH-2.0-"))
