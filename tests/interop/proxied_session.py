"""Runs an agent client through the proxy, against a model that writes raw text. Prints what the model was sent.

Usage: unshare --map-root-user --net python proxied_session.py SCRIPT SERVE COMMAND...

SCRIPT is a JSON list of the model's answers, one for each tool result that it has had. SERVE is the JSON of the
command that starts the proxy, which then listens at `URL`.
"""

import json
import socket
import subprocess
import sys
import time

import model
from agent_session import PORT, TIMEOUT, bring_up_loopback


def wait_until_listening(process):
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                return
        time.sleep(0.05)
    raise AssertionError("the proxy did not start")


def main():
    bring_up_loopback()
    script, requests = json.loads(sys.argv[1]), []

    def answer(request):
        requests.append(request)
        results = sum(it["role"] == "tool" for it in request["messages"])
        return script[results] if request.get("tools") else "A title"

    with model.serving(answer) as upstream:
        serve = [*json.loads(sys.argv[2]), "--upstream", upstream, "--listen", f"127.0.0.1:{PORT}"]
        proxy = subprocess.Popen(serve, stdin=subprocess.DEVNULL)
        try:
            wait_until_listening(proxy)
            said = subprocess.check_output(sys.argv[3:], stdin=subprocess.DEVNULL, text=True, timeout=TIMEOUT)
        finally:
            proxy.kill()
    json.dump({"said": said, "requests": [it for it in requests if it.get("tools")]}, sys.stdout)


if __name__ == "__main__":
    main()
