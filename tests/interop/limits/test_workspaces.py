"""`code_exec` and its tools."""

import json
import shutil

from limits.probing import EXTREME_DEPTH, Probes, Server, probes, sparse


def envelope(sections):
    return "*** Begin Patch\n" + "".join(sections) + "*** End Patch\n"


class Workspace(Probes):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.shared(Server())
        cls.work = cls.server.home / "work"
        cls.work.mkdir()
        tools = ["read", "list", "search", "ast_search", "apply_patch", "bash"]
        policy = f"dir = '{cls.work}', write = true, run = true, hidden = ['*.key'], tools = {tools}"
        cls.server.start(f"workspace = {{ {policy} }}")

    def tearDown(self):
        for path in self.work.iterdir():
            (shutil.rmtree if path.is_dir() else type(path).unlink)(path)

    def put(self, name, text):
        (self.work / name).write_text(text)

    def use(self, tool, **arguments):
        return self.server.call(f"workspace/{tool}", arguments)

    def plan(self, ops, **more):
        return self.server.call("toolcell/code_exec", {"ops": ops, **more})

    def patch(self, *sections):
        return self.use("apply_patch", patch=envelope(sections))

    def assert_skipped(self, figure, reply):
        """With nothing found, a search fails and says what it skipped."""
        self.assertIn("not all could be searched", reply.body["error"])
        self.assert_names(figure, reply.body["error"])

    @probes("Workspace", "Ops of a plan")
    def test_ops(self, limit):
        (usual, most), note = limit.figures, [{"op": "trace-note", "note": "n"}]
        self.passes(self.plan(note * usual))
        self.assert_refused(limit, self.plan(note * (usual + 1)))
        self.passes(self.plan(note * most, max_ops=most))
        self.assert_refused(limit, self.plan(note * (most + 1), max_ops=most + 1), most)

    @probes("Workspace", "An op's output")
    def test_output(self, limit):
        usual, most = limit.figures
        self.put("f", "x" * most)
        for size, more in [(usual, {}), (most, {"max_output_bytes": 2 * most})]:
            [result] = self.passes(self.plan([{"op": "repo-read", "path": "f"}], **more))["results"]
            self.assertTrue(result["output_truncated"])
            self.assertEqual(len(json.dumps(result["output"], separators=(",", ":"))), size)

    @probes("Workspace", "A path")
    def test_path(self, limit):
        refused = self.use("read", path="x" * (limit.figure + 1))
        self.assert_refused(limit, refused)
        self.assertNotIn("is no valid path", self.use("read", path="x" * limit.figure).body["error"])

    @probes("Workspace", "What `read` gives")
    def test_read(self, limit):
        lines, size = limit.figures
        for text, length in [("\n" * (lines + 1), lines), ("x" * (size + 1), size)]:
            self.put("f", text)
            read = self.passes(self.use("read", path="f"))
            self.assertEqual((len(read["content"]), read["truncated"]), (length, True))

    @probes("Workspace", "A file to read without a range")
    def test_whole_file(self, limit):
        text = b"a\n" * (1 << 16)
        sparse(self.work / "f", limit.figure + 1, text)
        refused = self.use("read", path="f")
        self.assert_refused(limit, refused)
        sparse(self.work / "f", limit.figure, text)
        self.assertNotIn("too large to read whole", str(self.use("read", path="f").body))

    @probes("Workspace", "A line to read or search")
    def test_line(self, limit):
        self.put("f", "x" * (limit.figure + 1))
        self.assert_refused(limit, self.use("read", path="f"))
        self.assert_refused(limit, self.use("search", pattern="y"))

    @probes("Workspace", "A line to search, by the pattern's width")
    def test_line_for_a_wide_pattern(self, limit):
        width = 4096
        self.put("f", "x" * (limit.figure // width + 1))
        self.assert_refused(limit, self.use("search", pattern=f"y{{{width}}}"), limit.figure // width)

    @probes("Workspace", "A pattern")
    def test_pattern(self, limit):
        self.passes(self.use("search", pattern="(?x)a".ljust(limit.figure)))
        self.assert_refused(limit, self.use("search", pattern="(?x)a".ljust(limit.figure + 1)))

    @probes("Workspace", "Its width, with repetitions written out")
    def test_width(self, limit):
        self.passes(self.use("search", pattern=f"a{{{limit.figure}}}"))
        self.assert_refused(limit, self.use("search", pattern=f"a{{{limit.figure + 1}}}"))

    @probes("Workspace", "Matches")
    def test_matches(self, limit):
        usual, most = limit.figures
        self.put("f", "a\n" * (most + 1))
        for count, more in [(usual, {}), (most, {"max_results": most + 1})]:
            found = self.passes(self.use("search", pattern="a", **more))
            self.assertEqual((len(found["matches"]), found["truncated"]), (count, True))

    @probes("Workspace", "Lines of context on each side of a match")
    def test_context(self, limit):
        self.passes(self.use("search", pattern="a", context=limit.figure))
        self.assert_refused(limit, self.use("search", pattern="a", context=limit.figure + 1))

    @probes("Workspace", "Matches and their context together")
    def test_lines_with_context(self, limit):
        self.put("f", "a\n" * limit.figure)
        found = self.passes(self.use("search", pattern="a", context=2, max_results=limit.figure))
        self.assertEqual((len(found["matches"]), found["truncated"]), (limit.figure // 5, True))

    @probes("Workspace", "Entries of a listing")
    def test_entries(self, limit):
        usual, most = limit.figures
        for number in range(most + 1):
            self.put(str(number), "")
        for count, more in [(usual, {}), (most, {"max_results": most + 1})]:
            listing = self.passes(self.use("list", **more))
            self.assertEqual((len(listing["entries"]), listing["next_start"]), (count, count))

    @probes("Workspace", "A glob")
    def test_glob(self, limit):
        self.passes(self.use("list", glob="a" * limit.figure))
        self.assert_refused(limit, self.use("list", glob="a" * (limit.figure + 1)))

    @probes("Workspace", "A match's text")
    def test_text_of_a_match(self, limit):
        self.put("f", "a" * (limit.figure + 1))
        [match] = self.passes(self.use("search", pattern="a"))["matches"]
        self.assertEqual(match["text"].count("a"), limit.figure)

    @probes("Workspace", "A file of ignore rules")
    def test_ignore_file(self, limit):
        self.put("f", "needle")
        for size, count in [(limit.figure, 0), (limit.figure + 1, 1)]:
            self.put(".gitignore", "f\n".ljust(size, "#"))
            self.assertEqual(len(self.passes(self.use("search", pattern="needle"))["matches"]), count)

    @probes("Workspace", "A query of `ast_search`")
    def test_query(self, limit):
        self.passes(self.use("ast_search", query="a" * limit.figure))
        self.assert_refused(limit, self.use("ast_search", query="a" * (limit.figure + 1)))

    @probes("Workspace", "A file to parse")
    def test_parsed_file(self, limit):
        self.put("f.rs", "fn needle() {} //".ljust(limit.figure + 1))
        self.assert_skipped(limit.figure, self.use("ast_search", query="needle"))

    @probes("Workspace", "Nesting of its syntax")
    def test_syntax(self, limit):
        for levels in [limit.figure, EXTREME_DEPTH]:
            self.put("f.js", "[" * levels + "needle" + "]" * levels)
            self.assert_skipped(limit.figure, self.use("ast_search", query="needle"))

    @probes("Workspace", "Files of a patch")
    def test_files(self, limit):
        self.assert_refused(
            limit, self.patch(*(f"*** Add File: {it}\n+a\n" for it in range(limit.figure + 1)))
        )
        self.assertEqual(list(self.work.iterdir()), [])

    @probes("Workspace", "A file to patch")
    def test_patched_file(self, limit):
        (size, lines), change = limit.figures, "*** Update File: f\n-a\n+b\n"
        sparse(self.work / "f", size + 1)
        self.assert_refused(limit, self.patch(change))
        self.put("f", "a" + "\n" * (lines + 1))
        self.assert_refused(limit, self.patch(change), lines)

    @probes("Workspace", "Files that a patch or atomic plan changes")
    def test_changed_files(self, limit):
        sizes = [limit.figure // 8] * 8 + [1]
        for name, size in enumerate(sizes):
            sparse(self.work / str(name), size)
        self.assert_refused(limit, self.patch(*(f"*** Delete File: {it}\n" for it in range(len(sizes)))))

    @probes("Workspace", "Depth of folders to patch")
    def test_depth(self, limit):
        self.passes(self.patch(f"*** Add File: {'d/' * limit.figure}f\n+a\n"))
        self.assert_refused(limit, self.patch(f"*** Add File: {'d/' * (limit.figure + 1)}f\n+a\n"))

    @probes("Workspace", "A command")
    def test_command(self, limit):
        self.assert_refused(limit, self.use("bash", command="true".ljust(limit.figure + 1)))

    @probes("Workspace", "Paths that `hidden` and `read_only` match")
    def test_hidden_paths(self, limit):
        for number in range(limit.figure + 1):
            self.put(f"{number}.key", "")
        self.assert_names(limit.figure, self.use("bash", command="touch ran").body["error"])
        self.assertFalse((self.work / "ran").exists())
