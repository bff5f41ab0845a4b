"""`push` and `pull` with Debian's registry, beside oras and minisign."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import unittest

from host import Host, eventually, wasm
from registry import Registry, Relay, free_address

NOTES, FILES = wasm("notes"), wasm("files")


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Distribution(unittest.TestCase):
    def setUp(self):
        self.host, self.registry = Host(), Registry()
        self.addCleanup(self.host.close)
        self.addCleanup(self.registry.close)
        self.repository = f"{self.registry.address}/acme/notes"

    def succeeds(self, *arguments, **variables):
        ran = self.host.run(*arguments, **variables)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return ran

    def fails(self, words, *arguments):
        before, ran = self.folder(), self.host.run(*arguments)
        self.assertEqual(ran.returncode, 1, ran.stderr)
        self.assertIn(words, ran.stderr)
        self.assertTrue(self.folder() == before, "the folder changed")

    def folder(self):
        return {path: path.is_file() and path.read_bytes() for path in self.host.plugins.rglob("*")}

    def push(self, tag, content=NOTES):
        (self.host.home / "a.wasm").write_bytes(content)
        return self.succeeds("push", "a.wasm", f"{self.repository}:{tag}").stdout.strip()

    def tool(self, name, *arguments):
        command = [os.environ[name], *arguments]
        return subprocess.check_output(command, cwd=self.host.home, text=True, stderr=subprocess.STDOUT)

    def sign(self, key, content=NOTES):
        """Writes a.wasm.minisig, and returns settings that trust the key."""
        (self.host.home / "a.wasm").write_bytes(content)
        if not (self.host.home / key).exists():
            self.tool("MINISIGN", "-G", "-W", "-s", key, "-p", f"{key}.pub")
        self.tool("MINISIGN", "-S", "-s", key, "-m", "a.wasm")
        public = (self.host.home / f"{key}.pub").read_text().splitlines()[1]
        (self.host.home / f"{key}.toml").write_text(f"[signatures]\nkeys = ['{public}']")
        return ["--config", f"{key}.toml"]

    def test_a_pull_shows_what_is_asked_for_and_grants_nothing(self):
        pinned = self.push("1")
        pulled = self.succeeds(
            "pull", f"{self.repository}:1", HTTP_PROXY=f"http://{free_address()}", NO_PROXY=""
        )
        self.assertRegex(pulled.stderr, r"Asks for +keyvalue")
        self.assertEqual(sorted(path.name for path in self.folder()), ["notes.wasm", "toolcell.lock"])
        lock = (self.host.plugins / "toolcell.lock").read_text()
        self.assertIn(digest(NOTES), lock)
        self.assertIn(pinned.split("@")[1], lock)
        self.assertEqual(json.loads(self.host.run("call", "notes", "list").stdout)["kind"], "denied")

    def test_the_lock_file_restores_what_was_pinned_though_the_tag_has_moved(self):
        self.push("1")
        self.succeeds("pull", f"{self.repository}:1")
        self.succeeds("pull", f"{self.repository}:1", "--tenant", "acme", "--name", "Memo")
        whole = self.folder()
        self.push("1", FILES)
        shutil.rmtree(self.host.plugins / "tenants")
        self.host.write("notes.wasm", "damaged")
        self.succeeds("pull")
        self.assertTrue(self.folder() == whole, sorted(self.folder()))

        self.succeeds("pull", f"{self.repository}:1")
        self.assertEqual(digest((self.host.plugins / "notes.wasm").read_bytes()), digest(FILES))
        self.registry.close()
        self.assertIn("2 in place", self.succeeds("pull").stderr)

    def test_a_lock_file_of_the_first_format_restores_all_or_nothing(self):
        manifest = self.push("1").split("@")[1]

        def lock(*pins, version=1):
            entry = "[plugins.'{}']\r\nreference = '{}:1'\r\nmanifest = '{}'\r\ndigest = '{}'\r\nsigned = false\r\n"
            entries = (entry.format(key, self.repository, manifest, digest(content)) for key, content in pins)
            self.host.write("toolcell.lock", f"\ufeffversion = {version}\r\n" + "".join(entries))

        self.fails("there is no toolcell.lock", "pull")
        lock(("a", NOTES), ("tenants/acme/b", FILES))
        self.fails(f"but toolcell.lock pins {digest(FILES)}", "pull")
        for key in ("../a", "tenants/../a", "/tmp/a"):
            lock((key, NOTES))
            self.fails("a key is a plugin's name", "pull")
        lock(("a", NOTES), version=3)
        self.fails("only a later Toolcell", "pull")
        lock(("tenants/acme/prod/a", NOTES))
        self.succeeds("pull")
        self.assertIn("a list", self.succeeds("list", "--tenant", "acme", "--env", "prod").stdout)

    def test_code_from_elsewhere_does_not_take_over_a_name(self):
        self.push("1")
        self.host.write("notes.wasm", FILES)
        self.fails("did not come from there", "pull", f"{self.repository}:1")
        self.host.write("notes.toml", "allow.keyvalue = true")
        self.assertIn("already grants", self.succeeds("pull", f"{self.repository}:1", "--force").stderr)
        self.repository = f"{self.registry.address}/other/notes"
        self.fails("did not come from there", "pull", self.push("1", FILES))
        (self.host.plugins / "notes.wasm").unlink()
        self.fails("did not come from there", "pull", f"{self.repository}:1")

    def test_oras_reads_what_we_push(self):
        self.push("1")
        manifest = json.loads(self.tool("ORAS", "manifest", "fetch", "--plain-http", f"{self.repository}:1"))
        self.assertEqual(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json")
        self.assertEqual([layer["mediaType"] for layer in manifest["layers"]], ["application/wasm"])
        config = json.loads(
            self.tool("ORAS", "manifest", "fetch-config", "--plain-http", f"{self.repository}:1")
        )
        self.assertEqual(
            [config[key] for key in ("architecture", "os", "layerDigests")],
            ["wasm", "wasip2", [digest(NOTES)]],
        )
        self.assertIn("toolcell:plugin/operations@0.1.0", config["component"]["exports"])
        self.tool("ORAS", "pull", "--plain-http", f"{self.repository}:1", "--output", "out")
        self.assertEqual(digest((self.host.home / "out/a.wasm").read_bytes()), digest(NOTES))

    def test_we_read_what_oras_pushes(self):
        trust = self.sign("key")
        signature = base64.b64encode((self.host.home / "a.wasm.minisig").read_bytes()).decode()
        (self.host.home / "config.json").write_text("{}")
        (self.host.home / "core.wasm").write_bytes(b"\0asm\x01\0\0\0")
        standard = ["--config", "config.json:application/vnd.wasm.config.v0+json", "a.wasm:application/wasm"]
        for tag, files in [("standard", standard), ("bare", ["a.wasm"])]:
            self.tool(
                "ORAS",
                "push",
                "--plain-http",
                f"{self.repository}:{tag}",
                "-a",
                f"dev.toolcell.minisig={signature}",
                *files,
            )
            self.succeeds("pull", f"{self.repository}:{tag}", "--name", tag, *trust)
            self.assertEqual(digest((self.host.plugins / f"{tag}.wasm").read_bytes()), digest(NOTES))
        for file, words in [("config.json", "no WebAssembly artifact"), ("core.wasm", "core module")]:
            self.tool("ORAS", "push", "--plain-http", f"{self.repository}:bad", file)
            self.fails(words, "pull", f"{self.repository}:bad")
        self.fails("core module", "push", "core.wasm", f"{self.repository}:bad")

    def test_a_fault_on_the_way_leaves_the_folder_as_it_was(self):
        self.succeeds("pull", self.push("1"))
        pinned = self.push("2", FILES).split("@")[1]
        elsewhere = b'"urls":["http://localhost/a"],"annotations"'
        for part, spoil, words in [
            ("/blobs/", lambda body: (body[:1000], len(body)), "the download was cut off after 1000 B"),
            ("/blobs/", lambda body: (body[:1000], None), "the download was cut off"),
            ("/blobs/", lambda body: (body[:-1] + b"?", None), "damaged or tampered with"),
            ("/manifests/", lambda body: (body + b" ", None), "does not match its digest"),
            ("/manifests/2", lambda body: (body.replace(b"%d" % len(FILES), b"9"), None), "sent more than"),
            (
                "/manifests/2",
                lambda body: (body.replace(b"%d" % len(FILES), b"9" * 12), None),
                "limit is 128 MiB",
            ),
            (
                "/manifests/2",
                lambda body: (body.replace(b'"annotations"', elsewhere), None),
                "outside the registry",
            ),
        ]:

            def on_its_part(path, body, part=part, spoil=spoil):
                return spoil(body) if part in path else (body, None)

            with self.subTest(words), Relay(self.registry, on_its_part) as relay:
                version = ":2" if part.endswith("2") else f"@{pinned}"
                self.fails(words, "pull", f"{relay.address}/acme/notes{version}", "--force")
        self.fails("limit is 1 KiB", "pull", f"{self.repository}:2", "--max-size", "1KiB")
        self.fails("not found in the registry", "pull", f"{self.repository}:3")
        self.fails("not found in the registry", "pull", f"{self.repository}@{digest(b'')}")
        self.fails("cannot be reached", "pull", f"{free_address()}/acme/notes", "--tenant", "acme")
        self.fails("cannot be reached", "pull", f"https://{self.repository}:2")
        self.fails("cannot be reached", "push", "a.wasm", f"{free_address()}/acme/notes")

    def test_dockers_stored_credentials_are_used(self):
        with Registry(has_password=True) as registry:
            self.repository = f"{registry.address}/notes"
            (self.host.home / "a.wasm").write_bytes(NOTES)
            self.fails(f"docker login {registry.address}", "push", "a.wasm", self.repository)
            login = ["login", "--plain-http", "--registry-config", "config.json", "-u", "ada", "-p", "sesame"]
            (self.host.home / "config.json").write_text('{"auths": {"other.example": {}}}')
            self.tool("ORAS", *login, registry.address)
            self.succeeds("pull", self.push("1"))

            (self.host.home / "config.json").write_text('{"credsStore": "test"}')
            self.fails(f"docker login {registry.address}", "pull", f"{self.repository}:1")
            helper = self.host.home / "docker-credential-test"
            helper.write_text("""#!/bin/sh\nread server; echo '{"Username": "ada", "Secret": "sesame"}'""")
            helper.chmod(0o755)
            self.succeeds("pull", f"{self.repository}:1", PATH=str(self.host.home))

    def test_only_what_a_listed_key_signed_is_pulled(self):
        self.push("unsigned")
        self.sign("stranger")
        self.push("stranger")
        trust = self.sign("ours")
        self.push("ours")
        self.push("swapped", FILES)
        for tag, words in [
            ("unsigned", "has no signature"),
            ("stranger", "not trusted"),
            ("swapped", "does not match"),
        ]:
            self.fails(words, "pull", f"{self.repository}:{tag}", *trust)
        self.succeeds("pull", f"{self.repository}:ours", *trust)
        self.tool("MINISIGN", "-V", "-p", "ours.pub", "-m", "plugins/notes.wasm")
        (self.host.plugins / "notes.wasm.minisig").unlink()
        self.fails("has no signature", "check", *trust)
        self.succeeds("pull")
        self.succeeds("pull", f"{self.repository}:stranger")
        self.succeeds("check", *trust)
        shutil.copy(self.host.home / "ours", self.host.home / "a.wasm.minisig")
        self.fails("not in minisign's format", "push", "a.wasm", self.repository)

    def test_a_server_loads_only_what_a_listed_key_signed(self):
        self.sign("ours")
        signature = (self.host.home / "a.wasm.minisig").read_text()
        self.host.write("notes.wasm", NOTES)
        self.host.write("notes.wasm.minisig", "\ufeff" + signature.replace("\n", "\r\n"))
        self.host.write("same.wasm", NOTES)
        self.host.serve += ["--config", str(self.host.home / "ours.toml")]
        self.host.listen()
        self.assertEqual(list(self.host.reload()["tool_errors"]), ["same.wasm"])

        self.host.write("same.wasm.minisig", signature)
        eventually(lambda: b"same__list" in self.host.request("/v1/tenants/a/envs/b/tools")[1], "the watcher")
        self.host.write("notes.wasm", FILES)
        report = self.host.reload()
        self.assertIn("does not match its content", report["tool_errors"]["notes.wasm"])
        self.assertNotIn("notes__write", report["tools"])
