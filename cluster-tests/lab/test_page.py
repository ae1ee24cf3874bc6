"""What the page's server says and does, without a browser."""

import itertools
import json
import time

import pytest

from support import wait_for

from .page import Page


def page_of(lab, *options):
    lab.up("--set", "replica-max-lag-ms=0", *options)
    return Page(lab.status()["page"])


@pytest.fixture
def page(lab):
    return page_of(lab)


def test_values_are_compared_whole(lab, page):
    assert page.act("write", key="k", value="я" * 500 + "old") is None
    page.wait_for_span("n2", kind="value", verdict="right")
    lab.run("partition", "n2")
    assert page.act("write", key="k", value="я" * 500 + "new") is None
    assert page.wait_for_span("n2", verdict="stale read")["text"] == "я" * 120 + "…"
    assert page.verdicts("n3") <= {"right", "cannot be judged"}


def test_text_that_starts_like_a_hyperloglog_is_compared_whole(lab, page):
    assert page.act("write", key="k", value="HYLL, the old one, and so on") is None
    lab.run("sync")
    lab.run("partition", "n2")
    assert page.act("write", key="k", value="HYLL, the new one, and so on") is None
    page.wait_for_span("n2", verdict="stale read")


def test_no_verdict_is_drawn_for_a_time_in_which_nothing_was_read(lab):
    process = lab.up()
    page = Page(lab.status()["page"])
    assert page.act("write", key="k", value="v") is None
    page.wait_for_span("n2", kind="value", verdict="right")
    frozen_ms = page.state()["status"]["uptime_ms"]
    with process.paused():
        time.sleep(1)
    wait_for(lambda: page.spans("n2")[-1]["from_ms"] >= frozen_ms + 1000, "a new span")


def test_a_hash_of_large_fields_is_read_less_often(lab, page):
    lab.call("n1", "HSET", "k", "f", "x" * 4_000_000)
    lab.run("sync")
    page.act("watch", key="k")
    wait_for(lambda: any(after["from_ms"] > before["to_ms"] and before["text"].startswith("[f, x")
                         for before, after in itertools.pairwise(page.spans("n1"))
                         if before["verdict"] == "right"), "a rest")


def test_an_expired_read_is_found_while_the_primary_is_paused(lab, page):
    assert page.act("configure", node="n2", name="replica-expiry", value="naive") is None
    assert page.act("write", key="k", value="v", ttl="3s") is None
    for node in ("n2", "n3"):
        page.wait_for_span(node, kind="value", verdict="right")
    lab.run("pause", "n1")
    page.wait_for_span("n2", verdict="expired read", text="v")
    page.wait_for_span("n1", kind="paused", verdict=None)
    wait_for(lambda: page.spans("n3")[-1].items() >= {"kind": "nil", "verdict": "right"}.items())
    assert page.act("write", key="k", value="w") == "n1 is paused"


def test_short_ttls_without_a_fault_get_no_wrong_mark(lab, page):
    primary = lab.connect()[0]
    for number in range(12):
        assert page.act("write", key="k", value=str(number), ttl="150ms") is None
        wait_for(lambda: primary.call("DBSIZE") == 0, "the key to expire")
    for node in ("n1", "n2", "n3"):
        page.wait_for_span(node, verdict="right")
        assert page.verdicts(node) <= {"right", "cannot be judged", None}


def test_a_write_in_doubt_cannot_be_judged(lab, page):
    lab.run("partition", "n2")
    lab.run("lose-reply", "client:page")
    assert "it may have run" in page.act("write", key="k", value="v")
    page.wait_for_span("n1", text="v")
    page.wait_for_span("n2", kind="nil", verdict="cannot be judged")
    assert "false miss" not in page.verdicts("n2")


def test_every_type_can_be_watched(lab, page):
    primary = lab.connect()[0]
    writes = [("HSET", "f"), ("SADD",), ("RPUSH",), ("ZADD", 1), ("XADD", "*", "f")]
    for command, *words in writes:
        primary.call(command, command, *words, "old")
    lab.run("sync")
    lab.run("partition", "n2")
    for command, *words in writes:
        primary.call(command, command, *words, "new")
        page.act("watch", key=command)
        assert "new" not in page.wait_for_span("n2", verdict="stale read")["text"]
        assert "new" in page.wait_for_span("n1", verdict="right")["text"]


def test_a_node_is_judged_whose_key_has_another_type_or_is_an_empty_stream(lab, page):
    primary = lab.connect()[0]
    for key in ("deleted", "changed"):
        primary.call("RPUSH", key, "a")
    lab.run("sync")
    lab.run("partition", "n2")
    primary.call("DEL", "deleted", "changed")
    primary.call("SADD", "changed", "a")
    primary.call("XGROUP", "CREATE", "empty", "group", "$", "MKSTREAM")
    for key, own, true in [("deleted", "[a]", None), ("changed", "(a list)", "[a]"),
                           ("empty", None, "[]")]:
        page.act("watch", key=key)
        page.wait_for_span("n2", verdict="stale read", text=own)
        page.wait_for_span("n3", verdict="right", text=true)
        assert not [span for span in page.spans("n2") if span["kind"] == "refused"]


def test_a_write_through_a_replica_is_refused_or_forwarded(lab, page):
    assert "n2 answered READONLY" in page.act("write", key="k", value="v", node="n2")
    assert page.act("configure", node="n2", name="replica-writes", value="forward") is None
    assert page.act("write", key="k", value="v", node="n2") is None
    assert lab.call("n1", "GET", "k") == b"v"
    assert page.act("write", key="k", value=None) is None
    assert lab.call("n1", "GET", "k") is None


@pytest.mark.parametrize("kind", ["tls", "redis"])
def test_other_kinds_of_lab_are_judged(lab, redis, kind):
    options = {"tls": ["--tls", "--password", "secret"], "redis": ["--server", redis.path]}
    page = page_of(lab, *options[kind])
    lab.run("partition", "n2")
    assert page.act("write", key="k", value="v") is None
    page.wait_for_span("n2", verdict="false miss")


def test_the_judge_touches_no_key_until_the_page_is_opened(lab, page):
    primary, replica, _ = lab.connect()
    lab.run("partition", "n2")
    primary.call("SET", "k", "v")
    assert replica.call("GET", "k") is None
    assert b"keyspace_hits:0\r\n" in primary.call("INFO", "stats")
    assert page.state()["findings"]["unjudged_reads"] == 1
    assert replica.call("GET", "k") is None
    wait_for(lambda: page.state()["findings"]["false_misses"] == 1)


def test_a_ttl_of_nothing_is_refused(lab, page):
    for ttl in ("0", "0s", "0.4ms"):
        assert f"at least 1ms, not '{ttl}'" in page.act("write", key="k", value="v", ttl=ttl)
    assert "'-1s'" in page.act("write", key="k", value="v", ttl="-1s")
    assert lab.call("n1", "DBSIZE") == 0


def test_requests_from_another_origin_or_host_name_are_refused(lab, page):
    def status_of(*arguments, **headers):
        return page.request(*arguments, **headers)[0]

    kill = json.dumps(["kill", "n3"]).encode()
    own = page.url.rstrip("/")
    for headers in [{"Host": "lab.example"}, {"Host": "127.0.0.1.example"},
                    {"Host": "localhost:80@lab.example"}, {"Origin": "http://lab.example"},
                    {"Origin": own + "0"}, {"Origin": "null"}]:
        assert status_of("state", **headers) == 403
        assert status_of("order", kill, **headers) == 403
    assert status_of("order", kill, **{"Content-Type": "text/plain"}) == 415
    assert status_of("order", kill + b" " * 20_000) == 413
    for path, body in [("order", b"["), ("order", b"[1]"), ("order", b'["down"]'), ("watch", b"{}"),
                       ("write", b'{"key": "k", "value": 5}'), ("nothing", b"{}"),
                       ("configure", b'{"node": "n1", "name": "dir", "value": "/"}')]:
        assert status_of(path, body) == 400
    assert "NUL" in page.act("write", key="k", value="a\0b")
    assert status_of("lab.lock") == 404
    assert "down" not in lab.roles()
    assert status_of("order", kill, Origin=own) == 202
    wait_for(lambda: lab.roles()[2] == "down", "the page's own order")
