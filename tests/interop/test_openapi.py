"""Real documents load, and openapi-core finds the request of each operation true to its document."""

import json
import re
import unittest

from openapi_api import ApiHost
from openapi_arguments import arguments
from openapi_documents import DIRECTORY, EXAMPLES, GITHUB, TWILIO, unpacked
from openapi_judge import follow, operations, problems

# The examples whose requests are made and not judged, and why.
NOT_JUDGED = {
    *("complex-nesting", "polymorphism", "schema-deprecated"),  # The forms of a `oneOf` overlap.
    *("schema-additional-properties", "schema-types"),  # Some schemas contradict themselves.
    "discriminators",  # The tool's schema gives a discriminator's values in words.
    *("readme", "schema-circular"),  # openapi-core checks the parameters `Accept` and `Authorization`.
    *("circular-paths", "parameters-style", "schema-encoding-style"),  # The judge cannot read some styles.
    "circular-request-bodies",  # No finite value fits one schema.
    *(
        "petstore",
        "schema-validation",
        "schema-validation-local",
    ),  # openapi-core misreads defaults or formats.
}
# The examples of version 2.0, which openapi-core does not read, that describe the same API as one of version 3.0.
TWINS = ["petstore-expanded"]


def tool_name(document, path, method):
    written = follow(document, document["paths"][path])[method].get("operationId")
    words = [method, *re.findall("[A-Za-z0-9-]+", path)]
    return re.sub("[^A-Za-z0-9-]", "_", written) if written else "_".join(words)


class RealDocuments(unittest.TestCase):
    maxDiff = None

    def load(self, files):
        """Offers each file as a plugin, and returns the plugins' names."""
        self.host = ApiHost()
        self.addCleanup(self.host.close)
        plugins = {file: f"api{index}" for index, file in enumerate(files)}
        for file, plugin in plugins.items():
            self.host.offer(f"{plugin}.openapi{file.suffix}", file.read_bytes())
        self.host.listen()
        report = self.host.reload()
        self.assertTrue(report["ok"], report["text"])
        self.tools = self.host.tools()
        return plugins

    def check(self, plugin, document, is_judged=True):
        """Calls each operation with its required arguments, and with all. Returns how many operations there are."""
        found, listed = [], operations(document)
        for path, method in listed:
            name = tool_name(document, path, method)
            for is_full in (False, True):
                given = arguments(self.tools[plugin][name], is_full)
                status, answer = self.host.call(plugin, name, given)
                if status != 200:
                    found.append((name, answer))
                    continue
                request = self.host.api.requests.pop()
                self.assertEqual(request.method, method.upper())
                if is_judged:
                    found += [(name, it) for it in problems(document, path, method, given, request)]
        self.assertEqual(found, [])
        return len(listed)

    def check_file(self, file):
        return self.check(self.load([file])[file], json.loads(file.read_bytes()))

    def test_github(self):
        self.assertEqual(self.check_file(unpacked(GITHUB) / "generated/api.github.com.json"), 1234)

    def test_stripe(self):
        self.assertEqual(self.check_file(unpacked(DIRECTORY) / "api/stripe.com.json"), 452)

    def test_slack(self):
        self.assertEqual(self.check_file(unpacked(DIRECTORY) / "api/slack.com.json"), 174)

    def test_twilio(self):
        folder, count = unpacked(TWILIO) / "twilio-oai/spec", 0
        plugins = self.load(sorted(folder.glob("*/*")))
        for file in folder.glob("json/*"):
            with self.subTest(file.name):
                count += self.check(plugins[file], json.loads(file.read_bytes()))
                in_yaml = plugins[folder / f"yaml/{file.stem}.yaml"]
                self.assertEqual(self.tools.get(in_yaml), self.tools.get(plugins[file]))
        self.assertEqual(count, 1407)

    def test_the_examples_of_each_version(self):
        folder = unpacked(EXAMPLES)
        plugins = self.load(sorted(folder.glob("*/*/*")))
        self.assertEqual(len(plugins), 119)
        for file in folder.glob("*/json/*"):
            with self.subTest(str(file.relative_to(folder))):
                document = json.loads(file.read_bytes())
                if "swagger" in document and file.stem in TWINS:
                    document = json.loads((folder / "3.0/json" / file.name).read_bytes())
                self.check(plugins[file], document, "openapi" in document and file.stem not in NOT_JUDGED)
