"""Headless Chromium or Firefox, driven over WebDriver BiDi, which both speak."""

import base64
import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any, Iterator

import websocket

from support import ELECTION_PATIENCE_S, Process, wait_for

TAB, ENTER, SPACE, DOWN = "\ue004", "\ue007", " ", "\ue015"

CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-breakpad",
    "--disable-dev-shm-usage", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

# Beyond those that Firefox sets itself under remote control.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "app.update.enabled": False, "app.normandy.enabled": False, "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False, "browser.region.network.url": "",
    "toolkit.telemetry.enabled": False, "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False, "dom.push.connection.enabled": False,
    "browser.newtabpage.enabled": False, "browser.newtab.preload": False,
    "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False}

TEXTS_OF = """(selector) => [...document.querySelectorAll(selector)]
  .filter((element) => element.checkVisibility())
  .map((element) => element.textContent)"""

# It waits inside the page, since each question from outside costs a browser far more.
APPEARS = f"""async (selector, text, patienceMs) => {{
  for (const end = performance.now() + patienceMs; performance.now() < end;) {{
    if (({TEXTS_OF})(selector).some((found) => found.includes(text))) return true;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }}
  return false;
}}"""

PLACE_OF = """(selector) => {
  const element = document.querySelector(selector);
  element?.scrollIntoView({ block: "nearest" });
  const box = element?.getBoundingClientRect();
  const [x, y] = box ? [box.x + box.width / 2, box.y + box.height / 2].map(Math.round) : [-1, -1];
  if (element?.contains(document.elementFromPoint(x, y))) return { x, y };
  element?.scrollIntoView({ block: "center" });
  return {};
}"""


class Browser:
    """One tab. `errors` collects what the page's scripts throw or log as errors."""

    def __init__(self, port: int, capabilities: dict[str, Any]) -> None:
        self.errors: list[str] = []
        self._socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session", suppress_origin=True, http_no_proxy=["127.0.0.1"])
        self._count = 0
        self.send("session.new", capabilities={"alwaysMatch": capabilities})
        self.send("session.subscribe", events=["log.entryAdded"])
        # Firefox's first tab leaves the focus in the address bar, and keys then press no button.
        self._tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method: str, **parameters: Any) -> Any:
        self._count += 1
        self._socket.send(json.dumps({"id": self._count, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv())).get("id") != self._count:
            if message.get("params", {}).get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, url: str) -> None:
        self.send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def resize(self, width: int, height: int = 900) -> None:
        self.send("browsingContext.setViewport", context=self._tab,
                  viewport={"width": width, "height": height})

    def screenshot(self) -> bytes:
        return base64.b64decode(self.send("browsingContext.captureScreenshot",
                                          context=self._tab)["data"])

    def call(self, function: str, *arguments: object) -> Any:
        """Arguments and result travel as JSON."""
        outcome = self.send(
            "script.evaluate", target={"context": self._tab}, awaitPromise=True,
            expression=f"Promise.resolve(({function})(...{json.dumps(arguments)}))"
                       ".then((result) => JSON.stringify(result ?? null))")
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return json.loads(outcome["result"]["value"])

    def texts(self, selector: str) -> list[str]:
        """Of the visible elements."""
        found: list[str] = self.call(TEXTS_OF, selector)
        return found

    def wait_for(self, selector: str, text: str = "") -> None:
        """Until a visible element has that text in it."""
        assert self.call(APPEARS, selector, text, ELECTION_PATIENCE_S * 1000), \
            f"waited for '{text}' in {selector}, and saw {self.texts(selector)}"

    def click(self, selector: str, times: int = 1) -> None:
        place = wait_for(lambda: dict(self.call(PLACE_OF, selector)), f"{selector} to be in reach")
        presses = [{"type": step, "button": 0} for step in ("pointerDown", "pointerUp")]
        self.send("input.performActions", context=self._tab, actions=[
            {"type": "pointer", "id": "mouse",
             "actions": [{"type": "pointerMove", **place}, *presses * times]}])
        # Or the next click there would count as a double one.
        self.send("input.releaseActions", context=self._tab)

    def press(self, *keys: str) -> None:
        self.send("input.performActions", context=self._tab, actions=[
            {"type": "key", "id": "keyboard", "actions": [
                {"type": step, "value": key} for key in keys for step in ("keyDown", "keyUp")]}])

    def focus(self, selector: str) -> None:
        self.call("(selector) => document.querySelector(selector).focus()", selector)

    def value(self, selector: str) -> Any:
        return self.call("(selector) => document.querySelector(selector).value", selector)

    def enter(self, selector: str, value: str) -> None:
        """Into a field or a list."""
        self.wait_for(selector)
        assert self.call("""(selector, value) => {
          const control = document.querySelector(selector);
          control.value = value;
          control.dispatchEvent(new Event("change"));
          return control.value === value;
        }""", selector, value)


def _chromium(folder: Path) -> tuple[Process, str, dict[str, Any]]:
    flags = [*CHROMIUM_FLAGS, f"--user-data-dir={folder / 'profile'}",
             *["--no-sandbox"] * (os.geteuid() == 0)]
    return (Process("chromedriver", folder, ["--port=0"], {}), r"successfully on port (\d+)",
            {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}})


def _firefox(folder: Path) -> tuple[Process, str, dict[str, Any]]:
    (folder / "user.js").write_text("".join(
        f'user_pref("{name}", {json.dumps(value)});\n'
        for name, value in FIREFOX_PREFERENCES.items()))
    arguments = ["--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", 0]
    environment = {"HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"}
    return Process("firefox-esr", folder, arguments, environment), r"ws://[\d.]+:(\d+)", {}


@contextlib.contextmanager
def running_browser(name: str, folder: Path) -> Iterator[Browser]:
    process, announcement, capabilities = {"chromium": _chromium, "firefox": _firefox}[name](folder)
    process.start()
    try:
        port = wait_for(lambda: re.search(announcement, process.log()), f"{name} to listen",
                        ELECTION_PATIENCE_S)[1]
        browser = Browser(int(port), capabilities)
        try:
            yield browser
        finally:
            with contextlib.suppress(websocket.WebSocketException):
                browser.send("browser.close" if name == "firefox" else "session.end")
    finally:
        if process.is_running:
            process.kill()
