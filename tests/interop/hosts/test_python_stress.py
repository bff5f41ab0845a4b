"""Hard things that a Python program does to a runtime. Each runs in a process of its own, which must end cleanly."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import unittest

from host import TIMEOUT
from hosts.folders import ONE_SLOT, SPIN, UNLIMITED, Folders

PRELUDE = f"""
import asyncio, collections, gc, json, os, sys, threading, time
from toolcell_host import Runtime, ToolError, blocking
OPTIONS, SPIN, UNLIMITED, ECHO = json.loads(sys.argv[1]), {SPIN}, {UNLIMITED}, ("unruly", "echo", {{"value": 1}})
def warm(**options):
    acme = blocking.Runtime.open(**OPTIONS, **options).scope("acme", "prod")
    acme.call(*ECHO)
    return acme
async def warm_async(**options):
    acme = (await Runtime.open(**OPTIONS, **options)).scope("acme", "prod")
    await acme.call(*ECHO)
    return acme
def in_child(work):
    if not (child := os.fork()):
        print(work(), flush=True)
        gc.collect()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


class Stress(unittest.TestCase):
    def setUp(self):
        self.folders = self.enterContext(Folders())

    def start(self, program, options=None):
        command = [
            sys.executable,
            "-W",
            "ignore::DeprecationWarning",
            "-c",
            PRELUDE + textwrap.dedent(program),
            json.dumps(options or self.folders.options),
        ]
        variables = os.environ | {"PYTHONPATH": os.environ["HOST_PYTHON"]}
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=variables
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def lines(self, program, options=None):
        process = self.start(program, options)
        output, errors = process.communicate(timeout=TIMEOUT)
        self.assertEqual(process.returncode, 0, errors)
        self.assertNotIn("panicked", errors)
        return output.splitlines()

    def test_ctrl_c_stops_a_guest(self):
        blocking = """
            acme = warm()
            try:
                print(flush=True)
                acme.call("unruly", "note", SPIN, **UNLIMITED)
            except KeyboardInterrupt:
                print(acme.call(*ECHO))
        """
        awaited = """
            acme = asyncio.run(warm_async())
            async def spin():
                print(flush=True)
                await acme.call("unruly", "note", SPIN, **UNLIMITED)
            try:
                asyncio.run(spin())
            except KeyboardInterrupt:
                print(asyncio.run(acme.call(*ECHO)))
        """
        for program in (blocking, awaited):
            process = self.start(program, self.folders.with_config(ONE_SLOT))
            process.stdout.readline()
            with self.assertRaises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.communicate(timeout=TIMEOUT), ("1\n", ""))

    def test_a_loop_that_closes_on_its_calls_stops_them_and_leaves_the_runtime_usable(self):
        program = """
            async def hook(call):
                return call.user != "slow" or await asyncio.Future()
            acme = asyncio.run(warm_async(hook=hook))
            loop = asyncio.new_event_loop()
            for user in ["slow", "quick"]:
                loop.create_task(acme.call("unruly", "note", SPIN, user=user, **UNLIMITED))
            loop.run_until_complete(asyncio.sleep(0.2))
            loop.close()
            gc.collect()
            print(asyncio.run(acme.call(*ECHO)))
        """
        self.assertEqual(self.lines(program, self.folders.with_config(ONE_SLOT)), ["1"])

    def test_a_forked_child_is_refused_its_parents_runtime_and_gets_its_own(self):
        program = """
            acme, awaited = warm(), asyncio.run(warm_async())
            def inherited():
                return acme.dispatch("jq__query")["error"], asyncio.run(awaited.dispatch("jq__query"))["kind"]
            def own():
                output = warm().call_detailed("wanderer", "walk", {"steps": ["random 16"]})
                return f"{output.value}\\n{output.call_id}"
            own()
            for work in [inherited, own, own, lambda: asyncio.run(asyncio.run(warm_async()).call(*ECHO))]:
                in_child(work)
            print(acme.call(*ECHO))
        """
        refusal, *drawn, awaited, parents = self.lines(program)
        self.assertRegex(refusal, "opened before the process forked.*unavailable")
        self.assertEqual((len(set(drawn)), awaited, parents), (4, "1", "1"))

    def test_a_child_cannot_use_sqlite_if_its_parent_had_it_open(self):
        program = """
            def attempt():
                try:
                    return warm().call("granted", "get", {"key": "k"})
                except ToolError as error:
                    return error
            runtime = blocking.Runtime.open(**OPTIONS)
            in_child(attempt)
            runtime.scope("acme", "prod").call("granted", "put", {"key": "k", "text": "kept"})
            runtime.close()
            in_child(attempt)
        """
        refusal, value = self.lines(program, self.folders.options | {"data": str(self.folders.home / "data")})
        self.assertIn("could corrupt it", refusal)
        self.assertEqual(value, "kept")

    def test_calls_in_flight_outlive_a_dropped_runtime_and_end_with_a_closed_one(self):
        program = """
            async def main():
                for closes in (False, True):
                    runtime = await Runtime.open(**OPTIONS)
                    await runtime.scope("acme", "prod").call(*ECHO)
                    slow = {"text": "a", "wait_ms": 1_000_000 if closes else 200}
                    calls = asyncio.gather(*(runtime.scope("acme", "prod").dispatch("unruly__note", slow, user=it) for it in "ab"))
                    await asyncio.sleep(0.1)
                    if closes:
                        await runtime.close()
                    del runtime
                    gc.collect()
                    print([it["kind"] if closes else it for it in await calls])
            asyncio.run(main())
        """
        self.assertEqual(self.lines(program), ["[['a'], ['a']]", "['cancelled', 'cancelled']"])

    def test_a_program_may_exit_while_its_threads_call(self):
        program = """
            acme = warm(hook=lambda call: True)
            def call(name, arguments):
                while True:
                    acme.dispatch(name, arguments, **UNLIMITED)
            for work in [("unruly__note", SPIN), ("unruly__echo", {"value": 1})]:
                threading.Thread(target=call, args=work, daemon=True).start()
            time.sleep(0.2)
            print("bye")
        """
        self.assertEqual(self.lines(program), ["bye"])

    def test_ten_thousand_calls_at_once_each_get_their_own_answer_or_busy(self):
        program = """
            async def double(n: int) -> int:
                await asyncio.sleep(0)
                return 2 * n
            async def main():
                acme = await warm_async(tools=[double])
                calls = [("unruly__echo", {"value": n}) if n % 2 else ("host__double", {"n": n // 2}) for n in range(10_000)]
                answers = await asyncio.gather(*(acme.dispatch(*it) for it in calls))
                print(*sorted({"right" if it == n else it["kind"] for n, it in enumerate(answers)} | {"busy"}))
            asyncio.run(main())
        """
        self.assertEqual(self.lines(program), ["busy right"])

    def test_calls_and_runtimes_leave_nothing_behind(self):
        """`cargo xtask bench peers bindings` does the like for a million calls."""
        program = """
            async def round():
                async with await Runtime.open(**OPTIONS, watch=True, hook=lambda call: True) as runtime:
                    acme = runtime.scope("acme", "prod")
                    for _ in range(100):
                        await acme.call(*ECHO)
                        await acme.dispatch("unruly__refuse")
                        task = asyncio.create_task(acme.call(*ECHO))
                        await asyncio.sleep(0)
                        task.cancel()
            def held():
                gc.collect()
                return len(gc.get_objects()), len(os.listdir("/proc/self/fd")), int(open("/proc/self/statm").read().split()[0]) >> 28
            asyncio.run(round())
            before = held()
            for _ in range(8):
                asyncio.run(round())
            # A closed runtime's tasks end a moment later. Its pool reserves tebibytes, which is the last figure.
            while any(now > then + slack for now, then, slack in zip(held(), before, (200, 2, 0))):
                time.sleep(0.05)
            print("level")
        """
        options = self.folders.with_config("") | {"data": str(self.folders.home / "data")}
        self.assertEqual(self.lines(program, options), ["level"])
