import unittest

from plugin import greet
from toolcell import ToolError, testing


class Greet(unittest.TestCase):
    def test_a_tool_is_an_ordinary_function(self) -> None:
        self.assertEqual(greet("Ada"), "Hello, Ada!")

    def test_a_call_goes_through_json(self) -> None:
        self.assertEqual(testing.call("greet", {"name": "Ada"}), "Hello, Ada!")

    def test_a_blank_name_is_refused(self) -> None:
        with self.assertRaisesRegex(ToolError, "nobody"):
            greet(" ")
