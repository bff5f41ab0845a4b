"""The table and its proofs agree."""

import importlib
import re
import unittest
from pathlib import Path

from limits.probing import PROBED
from limits.table import CHECKOUT, LIMITS, ROWS, figures, rows_of

FOLDER = Path(__file__).parent
ELSEWHERE = rows_of(FOLDER / "elsewhere.md")


class Table(unittest.TestCase):
    def test_each_row_has_one_proof_and_each_proof_a_row(self):
        for module in FOLDER.glob("test_*.py"):
            importlib.import_module(f"limits.{module.stem}")
        self.assertEqual(len(LIMITS), len(ROWS), "two rows have one name")
        self.assertCountEqual(PROBED + [(area, what) for area, what, *_ in ELSEWHERE], LIMITS)

    def test_the_named_tests_exist(self):
        for *_, file, test in ELSEWHERE:
            definition = rf"test(\(.*\))?\]\s+(async )?fn {test}\(|def (?=test_){test}\("
            with self.subTest(test):
                self.assertTrue(re.search(definition, (CHECKOUT / file).read_text()), f"{file} lacks it")

    def test_defaults_are_those_of_the_settings_example(self):
        """A unit test of the settings checks the example in docs/server.md against the code."""
        example = (CHECKOUT / "docs/server.md").read_text()
        compared = 0
        for limit in ROWS:
            setting = re.fullmatch(
                r"`\[(ceilings|capacity|instances|streams|compiler|http)\] (\w+)`", limit.setting
            )
            if setting:
                value = re.search(
                    rf"^\[{setting[1]}\].*\n(?:.+\n)*?{setting[2]} = (\S+)", example, re.MULTILINE
                )
                self.assertEqual(figures(value[1]), limit.figures, limit)
                compared += 1
        self.assertGreater(compared, 0)
