"""Real documents load, and openapi-core finds the request of each operation true to its document."""

import json
import re
import unittest
from itertools import chain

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
    *(
        "petstore",
        "schema-validation",
        "schema-validation-local",
    ),  # openapi-core misreads defaults or formats.
}
# The operations of the examples whose schemas no value fits, so that their calls are refused.
UNSATISFIABLE = re.compile("directCircular|quirks_.*[iI]ncompatible.*")


def tool_name(document, path, method):
    written = follow(document, document["paths"][path])[method].get("operationId")
    words = [method, *re.findall("[A-Za-z0-9-]+", path)]
    return re.sub("[^A-Za-z0-9-]", "_", written) if written else "_".join(words)


def with_operations(folder, pattern):
    """Each JSON file that has an operation, and its twin in YAML if it has one."""
    found = {}
    for file in sorted(folder.glob(pattern)):
        twin = file.parent.parent / f"yaml/{file.stem}.yaml"
        if operations(json.loads(file.read_bytes())):
            found[file] = [twin] if twin.exists() else []
    return found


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
                if status == 422 and UNSATISFIABLE.fullmatch(name):
                    continue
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
        files, count = with_operations(unpacked(TWILIO), "twilio-oai/spec/json/*"), 0
        plugins = self.load([*files, *chain(*files.values())])
        for file, [twin] in files.items():
            with self.subTest(file.name):
                count += self.check(plugins[file], json.loads(file.read_bytes()))
                self.assertEqual(self.tools[plugins[twin]], self.tools[plugins[file]])
        self.assertEqual(count, 1407)

    def test_the_examples_of_each_version(self):
        folder = unpacked(EXAMPLES)
        files = with_operations(folder, "*/json/*")
        plugins = self.load([*files, *chain(*files.values())])
        self.assertEqual(len(files), 59)
        for file in files:
            with self.subTest(str(file.relative_to(folder))):
                document = json.loads(file.read_bytes())
                # openapi-core does not read version 2.0. This example has a twin, which differs in one style.
                if file == folder / "2.0/json/petstore-expanded.json":
                    document = json.loads((folder / "3.0/json" / file.name).read_bytes())
                    document["paths"]["/pets"]["get"]["parameters"][0]["explode"] = False
                self.check(plugins[file], document, "openapi" in document and file.stem not in NOT_JUDGED)
