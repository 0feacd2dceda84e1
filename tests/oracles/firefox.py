"""A stock Firefox, driven over WebDriver BiDi, with the few methods of Playwright's page that the
tests of the report share. Playwright itself needs commands that Debian's Firefox lacks."""

import base64
import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect


@contextmanager
def firefox(program, profile):
    command = [program, "--headless", "--profile", str(profile), "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with connect(f"{address[0]}/session", max_size=None, proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.kill()


class Tab:
    def __init__(self, socket):
        self.socket, self.ids = socket, count(1)
        self.mouse = self.keyboard = self
        self._send("session.new", capabilities={})
        self.context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self.socket.send(
            json.dumps({"id": (own := next(self.ids)), "method": method, "params": params})
        )
        while (answer := json.loads(self.socket.recv(60))).get("id") != own:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def go_back(self):
        self._send("browsingContext.traverseHistory", context=self.context, delta=-1)

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self.context, viewport=size)

    def evaluate(self, expression):
        text = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        target = {"context": self.context}
        answer = self._send("script.evaluate", expression=text, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def click(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])

    def type(self, text):
        self._act(
            "key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        )

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self.context, actions=[source])

    def screenshot(self):
        return base64.b64decode(
            self._send("browsingContext.captureScreenshot", context=self.context)["data"]
        )
