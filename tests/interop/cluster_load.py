"""Load for the cluster's tests: steady calls and writes, and calls that are held in flight."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from host import TIMEOUT, eventually, wasm
from providers import twilio
from providers.base import Provider, Reply

KEYVALUE = "allow.keyvalue = true"


class Load(ExitStack):
    """Threads that each make one call after another, until the load is closed."""

    def __init__(self):
        super().__init__()
        self.closing, self.threads = threading.Event(), []
        self.pool = self.enter_context(ThreadPoolExecutor(16))
        self.callback(lambda: [task.result() for task, _ in self.threads])
        self.callback(self.closing.set)

    def repeat(self, call):
        """`call` takes a rising number. Returns the list of its answers, indexed by that number."""
        answers = []

        def work():
            while not self.closing.wait(0.02):
                answers.append(call(len(answers)))

        self.threads.append((self.pool.submit(work), answers))
        return answers

    def answers(self):
        return [it for _, answers in self.threads for it in answers]

    def go_on(self, successes=6):
        """Returns when every thread has had this many more answers."""
        for (task, answers), start in [(it, len(it[1])) for it in self.threads]:

            def has_them(task=task, answers=answers, start=start):
                assert not task.done(), task.result()
                return sum(it.status == 200 for it in answers[start:]) >= successes

            eventually(has_them, "the load to go on")


class Writes:
    """Writes through `granted`: puts of new keys, and two counters that two threads each contend for."""

    def __init__(self, load, endpoint, tenant):
        def call(operation, **arguments):
            return endpoint.call(tenant, f"granted/{operation}", **arguments)

        self.tenant = tenant
        self.puts = load.repeat(lambda number: call("put", key=f"put {number}", text=f"text {number}"))
        self.swaps = [load.repeat(lambda _: call("count", key="swapped")) for _ in range(2)]
        self.increments = [load.repeat(lambda _: call("increment", key="added", delta=1)) for _ in range(2)]

    def check(self, test, endpoint, until=float("inf")):
        """Checks that each write acknowledged before `until` is there, and none counted twice."""

        def stored(key):
            return endpoint.call(self.tenant, "granted/get", key=key).expect(200)

        def is_due(answer):
            return answer.status == 200 and answer.ended < until

        numbers = [number for number, it in enumerate(self.puts) if is_due(it)]
        test.assertTrue(numbers)
        with ThreadPoolExecutor(4) as pool:
            texts = list(pool.map(stored, [f"put {it}" for it in numbers]))
        test.assertEqual(texts, [f"text {it}" for it in numbers])

        for key, threads in [("swapped", self.swaps), ("added", self.increments)]:
            answers = list(itertools.chain(*threads))
            # After a lost write, its count would be given out again.
            counts = [it.json() for it in answers if is_due(it)]
            test.assertEqual(len(set(counts)), len(counts), key)
            test.assertGreaterEqual(int(stored(key)), max(counts), key)
            test.assertLessEqual(int(stored(key)), len(answers), key)


class Gate(Provider):
    """Holds the requests of `granted` until it is opened, and knows which node each came from."""

    def __init__(self):
        super().__init__()
        self.opened = threading.Event()
        self.before_reply = lambda _: self.opened.wait(TIMEOUT)

    def answer(self, request):
        return Reply(200)

    def refusal(self, status):
        return Reply(status)

    def install(self, cluster):
        hosts = f"hosts = ['{self.address}']"
        secret = f"secrets.node = {{ env = 'NODE_NAME', {hosts}, as = 'header:Node', shared = true }}"
        settings = [KEYVALUE, f"allow.{hosts}", secret, f"limits.timeout = '{TIMEOUT}s'"]
        cluster.store("granted", wasm("granted"), "\n".join(settings))

    def enter(self, endpoint, tenant):
        return endpoint.call(tenant, "granted/request", url=self.url)

    def callers(self):
        return [it.headers["Node"] for it in self.requests]


def served(test, provider):
    stack = ExitStack()
    test.addCleanup(stack.close)
    stack.enter_context(provider.serving())
    return provider


def twilio_tool(endpoint, tenant, carrier, intent):
    """Creates a Twilio tool whose name is its intent."""
    body = {"tool_body_type": "twilio", "endpoint": carrier.url, "from": "+14155550100"}
    body |= {"account_sid": twilio.ACCOUNT, "auth_token": twilio.TOKEN}
    return endpoint.post(tenant, "configured-tools", {"name": intent, "intent": intent, "body": body}).expect(
        201
    )


def send_sms(endpoint, tenant):
    return endpoint.call(tenant, "configured/sms", to="+14155550123", body="hello")
