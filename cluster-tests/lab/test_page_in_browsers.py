"""The lab's page, as a user sees it. The tests share one browser of each kind."""

import json

import pytest

from support import wait_for

from .audited import audited
from .browser import DOWN, ENTER, SPACE, TAB, running_browser

pytestmark = pytest.mark.release_build

MARKUP = "<img src=x onerror=\"document.title='ran'\">  &amp;"

# The texts of a narrow or crowded page that leave it, lie on each other, or are too pale.
FLAWS = """() => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
  const ground = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? ground(element.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll(":is(header, main) *:not(#events *)")]
    .filter((element) => element.matches("input, select") ||
      (element.children.length === 0 && element.textContent.trim() && !element.matches("option")))
    .filter((element) => element.checkVisibility())
    .map((element) => [element, element.getBoundingClientRect()]);
  return texts.flatMap(([element, box], index) => {
    const ratio = luminance(getComputedStyle(element).color) / luminance(ground(element));
    const shared = (other, from, to) =>
      Math.min(box[to], other[to]) - Math.max(box[from], other[from]);
    return [
      Math.max(ratio, 1 / ratio) < 4.5 && "pale",
      (box.left < 0 || box.right > document.documentElement.clientWidth) && "outside",
      texts.slice(0, index).some(([, other]) =>
        shared(other, "left", "right") > 3 && shared(other, "top", "bottom") > 3) && "overlaps",
    ].filter(Boolean).map((flaw) => `${flaw}: ${element.outerHTML}`);
  });
}"""

BUTTON_NAMES = """() => [...document.querySelectorAll("#nodes :is(button, select)")]
  .filter((control) => control.checkVisibility())
  .map((control) => control.getAttribute("aria-label"))"""

FOCUSED = "() => document.activeElement.getAttribute('aria-label') ?? document.activeElement.id"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def shared_browser(request, build, tmp_path_factory):
    if request.param == "firefox" and build.name in ("sanitize", "threads"):
        pytest.skip("one browser is enough under a sanitizer")
    with running_browser(request.param, tmp_path_factory.mktemp(request.param)) as started:
        yield started


@pytest.fixture
def browser(shared_browser, lab):
    """It leaves the page before the lab ends."""
    shared_browser.errors.clear()
    shared_browser.resize(1280)
    yield shared_browser
    shared_browser.open("about:blank")
    assert shared_browser.errors == []


only_in_chromium = pytest.mark.parametrize("shared_browser", ["chromium"], indirect=True)


def visit(browser, lab, *options):
    process = lab.up(*options)
    browser.open(lab.status()["page"])
    browser.wait_for("#n1 .role", "primary")
    return process


def write(browser, key, value, ttl=""):
    for field, text in (("#key", key), ("#value", value), ("#ttl", ttl)):
        browser.enter(field, text)
    browser.wait_for("#write:not([aria-busy=true])")
    browser.click("#write")


def mark(node, verdict):
    return f'#timeline [data-key={node}] [data-mark="{verdict}"]'


def test_verdicts_are_drawn_and_text_stays_text(lab, browser):
    visit(browser, lab, "--set", "replica-max-lag-ms=0", "--set", "replica-wait-ms=300")
    long_value = "<b>x</b>  " + "я🙂" * 80
    write(browser, MARKUP, long_value, "1h")
    browser.wait_for(mark("n2", "right"), "<b>x</b>  я🙂")
    browser.wait_for("#events", f'SET "{MARKUP}" "<b>x</b>  {"я🙂" * 8}я…" for 1h')
    browser.wait_for("#n1 .facts", "1 key")
    assert "keys" not in browser.texts("#n1 .facts")[0]
    assert lab.call("n1", "GET", MARKUP).decode() == long_value
    assert browser.call("""() => {
      const ttl = document.querySelector(".ttl");
      return [document.querySelector("#watched").innerText, document.title,
              ttl.textContent.startsWith("TTL") && ttl.scrollWidth <= ttl.clientWidth,
              document.querySelectorAll("img, #events b, .track b, .answer b").length];
    }""") == [MARKUP, "lapse lab", True, 0]

    browser.enter("#key", "another")
    lab.run("sync")
    lab.call("n3", "CONFIG", "SET", "replica-reads", "fresh")
    lab.run("partition", "n1")
    lab.call("n1", "SET", MARKUP, "new")
    browser.wait_for(mark("n2", "stale read"), "<b>x</b>")
    browser.wait_for(mark("n3", "refused"))
    browser.wait_for("#notes", f"n3 refused: {lab.connect()[2].attempt('GET', 'k').code} ")
    assert browser.texts("#watched") == [MARKUP]

    lab.call("n2", "GET", MARKUP)
    browser.wait_for("#findings .mark", "1 × stale read")
    browser.wait_for("#findings li", f"GET {MARKUP} · got <b>x</b>")
    browser.click("#n1 [name=pause]")
    browser.wait_for(mark("n1", "no answer"), "paused")
    browser.wait_for("#n1 .state", "paused")
    browser.click("#write")
    browser.wait_for("#notice", "n1 is paused")
    assert not any("another" in event for event in browser.texts("#events li"))
    loaded = browser.call("() => performance.getEntriesByType('resource').map(({ name }) => name)")
    assert loaded and all(name.startswith(lab.status()["page"]) for name in loaded)


def test_orders_are_pending_refused_or_done(lab, browser):
    process = visit(browser, lab, "--real-clocks")
    browser.enter("#n2 [name=skew]", "5000")
    browser.wait_for("#notice", "--real-clocks")
    browser.wait_for("#n2 [name=skew][aria-busy=false][data-current='0']")
    assert browser.value("#n2 [name=skew]") == "0"

    browser.enter("#clients", "n1")
    browser.enter("#client-fault", "stall")
    browser.click("#break-clients")
    browser.wait_for("#chips", "Clients of n1: stalled")
    write(browser, "k", "v")
    browser.wait_for("#pending", 'Under way: n1: SET "k" "v"')
    browser.click("#chips button")
    browser.wait_for("#events", 'SET "k" "v"')

    lab.run("lag", "all", "500ms")
    browser.click("#failover", times=2)
    browser.wait_for("#pending", "failover")
    browser.wait_for("#failover[aria-busy=false]")
    assert [order["text"] for order in lab.status()["orders"]].count("failover") == 1

    with process.paused():
        browser.wait_for("#trouble", "does not answer")
    browser.wait_for("body:not(.outdated)")
    lab.run("down")
    browser.wait_for("#trouble", "The lab has ended")


def test_the_keyboard_reaches_a_nodes_controls(lab, browser):
    visit(browser, lab)
    browser.wait_for("#n3 [name=replica-expiry]")
    names = browser.call(BUTTON_NAMES)
    assert len(set(names)) == len(names) and "Kill n2" in names

    browser.focus("#n2 [name=lag]")
    browser.press(DOWN, DOWN)
    wait_for(lambda: lab.node("n2")["faults"]["lag_ms"] == 1000, "the second choice")
    browser.wait_for("#n2 [name=lag][data-current='1000']")
    assert browser.call(FOCUSED) == "Lag of n2"
    browser.press(TAB, TAB, DOWN, TAB, TAB, TAB, SPACE, TAB, ENTER)
    assert browser.call(FOCUSED) == "Cut n2"
    browser.wait_for("#n2 [name=cut][aria-pressed=true][aria-busy=false]")
    browser.press(ENTER)
    browser.wait_for("#n2 [name=cut][aria-pressed=false]")
    faults = lab.node("n2")["faults"]
    assert (faults["lag_ms"], faults["partitioned"], faults["cut"]) == (1000, True, False)

    browser.wait_for("#n2 [name=replica-expiry][data-current=local-clock]")
    browser.press(TAB, TAB, TAB, ENTER)
    browser.wait_for("#n2 [name=replica-expiry][data-current=primary-clock]")
    assert browser.call(FOCUSED) == "Restart n2"
    browser.focus("#ttl")
    browser.press(ENTER)
    browser.wait_for("#events", 'SET "session:42"')


def test_eight_replicas_fit_wide_and_narrow_windows(lab, browser):
    visit(browser, lab, "--replicas", 8, "--set", "replica-max-lag-ms=0")
    lab.run("partition", "n1", "n4", "out")
    lab.run("reject", "n5", "OOM")
    lab.run("kill", "n9")
    write(browser, "user:" + "x" * 80, "alice@example.com " * 5, "1h")
    browser.wait_for(mark("n4", "false miss"))
    browser.wait_for("#topology [data-key=n4]", "stalled →")
    for width in (1280, 375):
        browser.resize(width)
        assert browser.call(FLAWS) == []
        for panel in ("#timeline", "#nodes", "#topology", "#load"):
            assert sorted(browser.texts(f"{panel} .name")) == [f"n{i}" for i in range(1, 10)]


def do_the_tours_step(browser, number):
    browser.wait_for("#tour .progress", f"{number} of 6")
    for place in range(1, len(browser.texts("#tour li")) + 1):
        assert not browser.texts("#tour[data-stage=achieved]")
        is_button = browser.texts("button.pointed-at")
        browser.wait_for("#tour-go:not([aria-busy=true])")
        browser.wait_for(".pointed-at:not([aria-busy=true])")
        browser.click(".pointed-at" if is_button else "#tour-go")
        browser.wait_for(f"#tour li:nth-child({place})[data-done=true]")
    browser.wait_for("#tour[data-stage=achieved] #tour-go:not([aria-busy=true])")


@only_in_chromium
def test_the_tour_causes_and_cures_each_fault(lab, browser):
    visit(browser, lab)
    browser.click("#tour-start")
    for number, verdict in enumerate(["expired read", None, "stale read", None, None, None], 1):
        do_the_tours_step(browser, number)
        if number == 5:
            browser.click("#tour-again")
            do_the_tours_step(browser, number)
        assert verdict is None or browser.texts(mark("n2", verdict))
        browser.click("#tour-go")
    browser.wait_for("#tour-start")
    assert browser.texts("#findings .mark") == ["2 × lost acknowledged write"]
    assert sorted(lab.roles()) == ["primary", "replica", "replica"]


@only_in_chromium
def test_the_tour_outlasts_a_reload_other_faults_and_other_writes(lab, browser):
    lab.up()
    lab.run("reject", "all", "OOM")
    browser.open(lab.status()["page"])
    browser.wait_for("#n1 .role", "primary")
    browser.click("#tour-start")
    browser.wait_for("#tour li[aria-current=true]", "Heal all")
    for order in "heal", "lag n2 1s":
        lab.run(*order.split())
    lab.call("n2", "CONFIG", "SET", "replica-expiry", "naive")
    browser.open(lab.status()["page"])
    browser.wait_for("#tour li[aria-current=true]", "Press Write")
    write(browser, "other", "v")
    browser.wait_for("#events", 'SET "other"')
    assert "Press Write" in browser.texts("#tour li[aria-current=true]")[0]
    browser.click("#tour-go")
    browser.wait_for("#events", '"signed-in" for 3s')
    browser.click("#tour-leave")
    browser.open(lab.status()["page"])
    browser.wait_for("#tour-start")


@only_in_chromium
def test_forwarding_clocks_and_members_are_shown(lab, browser):
    visit(browser, lab, "--set", "replica-writes=forward")
    browser.wait_for("#topology [data-key=n2]", "forwards writes")
    browser.enter("#write-to", "n2")
    write(browser, "k", "v")
    browser.wait_for("#n2 .facts", "1 forwarded command")
    lab.run("skew", "n1", "1h")
    lab.run("skew", "n1", "0")
    browser.wait_for("#notes", "Cluster time, by which TTLs run, is 1\u00a0h ahead")
    browser.click("#advance")
    browser.wait_for("#summary", "time advanced by 1\u00a0h")
    browser.click("#add")
    browser.wait_for("#n4 .role", "replica")
    browser.click("#n3 [name=stop]")
    browser.wait_for("#n3 .state", "down")
    browser.click("#n2 [name=remove]")
    wait_for(lambda: browser.texts("#nodes .name") == ["n1", "n3", "n4"], "n2 to go")


@only_in_chromium
def test_shards_and_etcd_are_shown(lab, browser):
    visit(browser, lab, "--shards", 2, "--replicas", 1)
    browser.wait_for("#shards [data-key=b]", "n3 leads · epoch 1 · in sync: n3, n4")
    write(browser, "b", "v")
    browser.wait_for(mark("n2", "right"), "v")
    assert browser.texts("#slot") == ["slot 3300"]
    browser.wait_for("#n2 .facts", "fresh read")
    assert browser.texts("#topology [data-key=n2] .about") == ["fresh replica"]
    browser.enter("#last-slot", "3999")
    browser.enter("#move-to", "b")
    browser.click("#move")
    browser.wait_for("#shards [data-key=b]", "0–3999, 8192–16383")
    browser.wait_for(mark("n4", "right"), "v")
    browser.click("#e1 [name=kill]")
    browser.wait_for("#members", "0 of 1 member running")
    browser.wait_for("#shards li", "n1: ")
    browser.resize(375)
    assert browser.call(FLAWS) == []


@only_in_chromium
def test_an_audits_findings_appear_as_they_come(lab, browser):
    with audited(lab, "--page", "--faults", "none") as audit:
        browser.open(json.loads(audit.order("status", "--json"))["page"])
        audit.order("partition", "n2")
        audit.connect(0).call("HSET", "cart:1", "tea", 2)
        audit.connect(1).call("HGETALL", "cart:1")
        browser.wait_for("#findings", "1 × false miss")
        browser.click("#findings button")
        browser.wait_for(mark("n2", "false miss"))
        browser.wait_for(mark("n1", "right"), "tea")
    assert audit.report["false_misses"] == 1
