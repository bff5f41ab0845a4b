"""Files of the plugin folder, schemas, and upstream servers' lists of tools."""

import json
import sys
from pathlib import Path

from host import Host, scripted
from limits.components import typed
from limits.probing import Probes, probes, sparse


def describing(operations):
    return scripted(descriptor=json.dumps({"operations": operations}, separators=(",", ":")))


def with_patterns(patterns):
    return {"type": "object", "properties": {str(n): {"pattern": it} for n, it in enumerate(patterns)}}


class Loading(Probes):
    def setUp(self):
        self.host = self.own(Host())

    def check(self):
        return json.loads(self.host.run("check", "--json").stdout)


class Files(Loading):
    def refusal(self, fitting, excessive):
        """Returns why the excessive component is not loaded, while the fitting one is."""
        self.host.write("fitting.wasm", fitting)
        self.host.write("excessive.wasm", excessive)
        errors = self.check()["tool_errors"]
        self.assertEqual(list(errors), ["excessive.wasm"], errors)
        return errors["excessive.wasm"]

    def assert_bounds(self, limit, component):
        self.assert_names(limit.figure, self.refusal(component(limit.figure), component(limit.figure + 1)))

    def assert_sidecar_bounds(self, limit, key):
        for name, size in [("fitting", limit.figure), ("excessive", limit.figure + 1)]:
            self.host.write(f"{name}.wasm", typed())
            self.host.write(f"{name}.toml", f"limits.{key} = {size}")
        [(name, why)] = self.check()["tool_errors"].items()
        self.assertIn("excessive", name)
        self.assert_names(limit.figure, why)

    @probes("Plugin", "A `.wasm` file")
    def test_size(self, limit):
        sparse(self.host.plugins / "p.wasm", limit.figure + 1, typed())
        self.assert_names(limit.figure, self.check()["tool_errors"]["p.wasm"])

    @probes("Plugin", "Its name")
    def test_name(self, limit):
        for length in [limit.figure, limit.figure + 1]:
            self.host.write(f"{'p' * length}.wasm", typed())
        report = self.check()
        self.assertEqual(report["total_tools"], 1)
        self.assert_names(limit.figure, report["tool_errors"][f"{'p' * (limit.figure + 1)}.wasm"])

    @probes("Plugin", "A sidecar, `enabled.json` or `mcp.json`")
    def test_texts(self, limit):
        self.host.write("p.wasm", typed())
        for name, text in [("p.toml", ""), ("enabled.json", '["p"]'), ("mcp.json", '{"mcpServers": {}}')]:
            self.host.write(name, text.ljust(limit.figure + 1))
            self.assert_exits(limit.figure, self.host.run("check"))
            self.host.write(name, text.ljust(limit.figure))
        self.assertTrue(self.check()["ok"])

    @probes("Plugin", "Memory that a sidecar sets")
    def test_memory_in_a_sidecar(self, limit):
        self.assert_sidecar_bounds(limit, "memory")

    @probes("Plugin", "Output that a sidecar sets")
    def test_output_in_a_sidecar(self, limit):
        self.assert_sidecar_bounds(limit, "output")

    @probes("Plugin", "Memories")
    def test_memories(self, limit):
        self.assert_bounds(limit, lambda count: typed(memories=count))

    @probes("Plugin", "Tables")
    def test_tables(self, limit):
        self.assert_bounds(limit, lambda count: typed(tables=[1] * count))

    @probes("Plugin", "Elements of a table")
    def test_elements(self, limit):
        self.assert_bounds(limit, lambda count: typed(tables=[count]))

    @probes("Plugin", "Core instances")
    def test_core_instances(self, limit):
        self.assert_bounds(limit, lambda count: typed(instances=count))

    @probes("Plugin", "Typed functions")
    def test_functions(self, limit):
        self.assert_bounds(limit, typed)

    @probes("Plugin", "Schemas of all typed functions")
    def test_schemas_of_functions(self, limit):
        cases = [f"c{it}".ljust(1000, "x") for it in range(100)]
        functions = limit.figure // len("".join(cases)) + 1
        self.host.write("p.wasm", typed(functions, cases=cases))
        report = self.check()
        self.assertIn(report["total_tools"], [functions - 2, functions - 1])
        self.assert_names(limit.figure, str(report["warnings"]))

    @probes("Plugin", "Its description")
    def test_description(self, limit):
        self.assert_names(
            limit.figure, self.refusal(typed(), scripted(descriptor=" ", repeat=limit.figure + 1))
        )

    @probes("Plugin", "Operations")
    def test_operations_are_counted_before_their_schemas_are_read(self, limit):
        excessive = describing([{"name": "a", "parameters": "no schema"}] * (limit.figure + 1))
        self.assert_names(limit.figure, self.refusal(typed(), excessive))

    @probes("Plugin", "Compiled schemas, at 1 MiB for a pattern")
    def test_compiled_schemas(self, limit):
        operations = [
            {"name": f"o{it}", "parameters": with_patterns("a")} for it in range(limit.figure >> 20)
        ]
        self.assert_names(limit.figure, self.refusal(describing(operations[1:]), describing(operations)))

    @probes("Plugin", "`toolcell.lock`")
    def test_lock_file(self, limit):
        sparse(self.host.plugins / "toolcell.lock", limit.figure + 1)
        self.assert_exits(limit.figure, self.host.run("pull"))


class Listings(Loading):
    """An upstream server's schemas meet a plugin's checks, and need no compiler."""

    def report_on(self, *pages):
        (self.host.home / "pages").write_text(json.dumps(pages))
        arguments = [str(Path(__file__).with_name("listing_server.py")), str(self.host.home / "pages")]
        server = {"command": sys.executable, "args": ["-I", *arguments]}
        self.host.write("mcp.json", json.dumps({"mcpServers": {"s": server}}))
        return self.check()

    def refusal(self, fitting, excessive):
        """Returns why the excessive schema is not loaded, while the fitting one is."""
        tools = [{"name": "fitting", "inputSchema": fitting}, {"name": "excessive", "inputSchema": excessive}]
        report = self.report_on(tools)
        self.assertEqual(report["mcp_tools"], ["mcp__s__fitting"], report["mcp_error"])
        return report["mcp_error"]

    def refusal_past(self, limit, schema):
        return self.refusal(schema(limit.figure), schema(limit.figure + 1))

    def assert_bounds(self, limit, schema):
        self.assert_names(limit.figure, self.refusal_past(limit, schema))

    @probes("Schema", "Size")
    def test_size(self, limit):
        frame = len('{"type":"object","title":""}')
        self.assert_bounds(limit, lambda size: {"type": "object", "title": "x" * (size - frame)})

    @probes("Schema", "Nesting, with each `$ref` written out")
    def test_nesting(self, limit):
        def chain(levels):
            links = {str(it): {"$ref": f"#/$defs/{it + 1}"} for it in range(1, levels)}
            return {"type": "object", "$ref": "#/$defs/1", "$defs": links | {str(levels): {}}}

        self.assert_bounds(limit, chain)

    @probes("Schema", "Subschemas, likewise")
    def test_subschemas(self, limit):
        def expanding(count):
            # A reference, its target and that one's items are a thousand.
            thousands, rest = divmod(count - 1, 1000)
            items = [{"$ref": "#/$defs/many"}] * thousands + [True] * rest
            return {"type": "object", "prefixItems": items, "$defs": {"many": {"prefixItems": [True] * 998}}}

        self.assert_bounds(limit, expanding)

    @probes("Schema", "Subschemas for one value")
    def test_subschemas_for_a_value(self, limit):
        self.assert_bounds(limit, lambda count: {"type": "object", "items": {"allOf": [True] * (count - 1)}})

    @probes("Schema", "Patterns")
    def test_patterns(self, limit):
        self.assert_bounds(limit, lambda count: with_patterns("a" * count))

    @probes("Schema", "A compiled pattern")
    def test_compiled_pattern(self, limit):
        # Each repetition is a state, of more than one byte and less than a hundred.
        fitting, excessive = (with_patterns([f"[ab]{{{it}}}"]) for it in (limit.figure // 100, limit.figure))
        self.assert_names(limit.figure, self.refusal(fitting, excessive))

    @probes("Schema", "Unicode classes in its patterns")
    def test_classes(self, limit):
        why = self.refusal_past(limit, lambda count: with_patterns([r"\p{Zl}" * count]))
        self.assertIn("too many character classes", why)

    @probes("Schema", "Classes of any kind under `(?i)`")
    def test_folded_classes(self, limit):
        why = self.refusal_past(limit, lambda count: with_patterns(["(?i)" + "[a]" * count]))
        self.assertIn("too many character classes", why)

    @probes("Upstream MCP", "Tools of a server")
    def test_tools(self, limit):
        tools = [{"name": f"t{it}", "inputSchema": {"type": "object"}} for it in range(limit.figure + 1)]
        self.assertEqual(len(self.report_on(tools[1:])["mcp_tools"]), limit.figure)
        self.assert_names(limit.figure, self.report_on(tools)["mcp_error"])

    @probes("Upstream MCP", "Pages of its list")
    def test_pages(self, limit):
        self.assertTrue(self.report_on(*[[]] * limit.figure)["ok"])
        self.assert_names(limit.figure, self.report_on(*[[]] * (limit.figure + 1))["mcp_error"])

    @probes("Upstream MCP", "A message")
    def test_message(self, limit):
        def report(size):
            return self.report_on([{"name": "t", "inputSchema": {"type": "object"}, "padding": "x" * size}])

        self.assertTrue(report(limit.figure - 1000)["ok"])
        self.assert_names(limit.figure, report(limit.figure)["mcp_error"])
