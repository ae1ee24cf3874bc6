"""The lab's page, in headless Chromium and over plain HTTP."""

import http.server
import json
import os
import shutil
import threading
import urllib.error
import urllib.request

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support import wait_for

MARKUP = "<img src=x onerror=\"document.title='ran'\">&amp;"

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                  "--disable-background-networking", "--disable-component-update",
                  "--disable-sync", "--disable-dev-shm-usage", "--window-size=1300,1000"]

# What another site's script can send without asking the lab first, and then what it cannot.
FOREIGN_REQUESTS = """
const [page, done] = arguments;
const kill = (options) =>
  fetch(`${page}order`, { method: "POST", body: '["kill", "n1"]', ...options });
Promise.allSettled([
  kill({ mode: "no-cors" }),
  kill({ headers: { "Content-Type": "application/json" } }),
  fetch(`${page}state`),
]).then((results) => done(results.map(({ status }) => status)));
"""


class Browser(webdriver.Chrome):
    def element(self, selector):
        return wait_for(lambda: self.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def wait_for_text(self, selector, text):
        """In one step, because the drawings are replaced as they are read."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        wait_for(lambda: any(text in found for found in self.execute_script(script, selector)),
                 f"'{text}' in {selector}")

    def fill(self, **texts):
        for name, text in texts.items():
            self.execute_script("arguments[0].value = arguments[1]", self.element(f"#{name}"), text)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in [*CHROMIUM_FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}",
                 *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with Browser(options=options, service=Service(shutil.which("chromedriver"))) as started:
        yield started


@pytest.fixture
def page(lab):
    lab.up("--set", "replica-max-lag-ms=0")
    return lab.status()["page"]


@pytest.fixture
def other_site():
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_visit(lab, page, browser, other_site):
    browser.get(page)
    browser.wait_for_text("#n1 .role", "primary")
    browser.wait_for_text("#n2 .setting", "naive")
    Select(browser.element("#n2 .setting")).select_by_value("naive")
    browser.wait_for_text("#events", "n2: replica-expiry naive")

    browser.fill(key=MARKUP, value="<b>x</b>", ttl="soon")
    browser.element("#write").click()
    browser.wait_for_text("#notice", "bad duration 'soon'")
    browser.fill(ttl="1h")
    browser.element("#write").click()
    browser.wait_for_text("#events", f"SET {MARKUP} <b>x</b>")
    browser.wait_for_text("#timeline .now", '"<b>x</b>"')
    assert lab.call("n1", "GET", MARKUP) == b"<b>x</b>"
    assert not browser.find_elements(By.CSS_SELECTOR, "img, #events b, svg b")
    assert browser.title == "lapse lab"

    lab.run("sync")
    browser.element("#n2 [data-toggle=partitioned]").click()
    browser.wait_for_text("#topology", "stalled")
    lab.call("n1", "DEL", MARKUP)
    browser.element("#timeline .gone")
    browser.element("#heal").click()
    browser.wait_for_text("#events", "all links healed")

    browser.element("#traffic").click()
    wait_for(lambda: lab.node("n3")["keys"] > 100, "the sample traffic")
    browser.element("#operations path[d*=L]")
    browser.element("#n1 [data-order=kill]").click()
    browser.wait_for_text("#n1 .role", "down")
    browser.wait_for_text("#events", "promoted")
    browser.element("#n1 [data-order=restart]").click()
    browser.wait_for_text("#n1 .role", "replica")

    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(entry["name"].startswith(page) for entry in loaded)
    errors = [entry["message"] for entry in browser.get_log("browser")]
    assert len(errors) == 1 and "/write" in errors[0]

    browser.get(other_site)
    assert browser.execute_async_script(FOREIGN_REQUESTS, page) == [
        "fulfilled", "rejected", "rejected"]
    assert "down" not in lab.roles()


def status_of(url, body=None, **headers):
    request = urllib.request.Request(url, body, {"Content-Type": "application/json", **headers})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def test_requests_from_another_origin_or_host_name_are_refused(lab, page):
    kill = json.dumps(["kill", "n3"]).encode()
    own = page.rstrip("/")
    for headers in [{"Host": "lab.example"}, {"Host": "127.0.0.1.example"},
                    {"Host": "localhost:80@lab.example"}, {"Origin": "http://lab.example"},
                    {"Origin": own + "0"}, {"Origin": "null"}]:
        assert status_of(page + "state", **headers) == 403
        assert status_of(page + "order", kill, **headers) == 403
    assert status_of(page + "order", kill, **{"Content-Type": "text/plain"}) == 415
    assert status_of(page + "order", kill + b" " * 20_000) == 413
    for path, body in [("order", b"["), ("order", b"[1]"), ("order", b'["down"]'), ("watch", b"{}"),
                       ("configure", b'{"node": "n1", "name": "dir", "value": "/"}')]:
        assert status_of(page + path, body) == 400
    assert status_of(page + "lab.lock") == 404
    assert "down" not in lab.roles()
    assert status_of(page + "order", kill, Origin=own) == 202
    wait_for(lambda: lab.roles()[2] == "down", "the page's own order")
