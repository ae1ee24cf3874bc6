"""Faults one way and one at a time, and what the status says of orders."""

import json
import urllib.error
import urllib.request

import pytest

from support import running, wait_for


def post(lab, path, body):
    """As the page does. Returns the complaint, if there is one."""
    request = urllib.request.Request(lab.status()["page"] + path, json.dumps(body).encode(),
                                     {"Content-Type": "application/json"})
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    except urllib.error.HTTPError as error:
        return error.read().decode()
    return None


def orders(lab):
    return [(order["text"], order["state"]) for order in lab.status()["orders"]]


@pytest.mark.parametrize("fault", ["n2 out", "n1 n2 in"])
def test_a_link_that_fails_upwards_carries_writes_but_no_acknowledgements(lab, fault):
    lab.up()
    primary, replica, _ = lab.connect()
    lab.run("partition", *fault.split())
    primary.call("SET", "k", "v")
    wait_for(lambda: replica.call("GET", "k"), "the write to arrive")
    assert primary.call("WAIT", 1, 0) == 1 and primary.call("WAIT", 2, 50) == 1
    lab.run("heal", "n2")
    assert primary.call("WAIT", 2, 0) == 2


def test_a_link_that_fails_downwards_leaves_the_others_alone(lab):
    lab.up("--set", "replica-max-lag-ms=0")
    lab.run("partition", "n1", "n2", "out")
    lab.call("n1", "SET", "k", "v")
    lab.run("sync")
    assert (lab.call("n2", "GET", "k"), lab.call("n3", "GET", "k")) == (None, b"v")
    assert "nothing to n2" in lab.run("status")


def test_each_fault_is_released_by_itself(lab):
    lab.up()
    for order in "lag n2 5ms", "partition n2", "cut n2", "stall n2", "heal n2 cut":
        lab.run(*order.split())
    faults = lab.node("n2")["faults"]
    assert (faults["lag_ms"], faults["partitioned"], faults["cut"]) == (5, True, False)
    assert faults["clients"]["stalled"]


def test_heal_says_what_it_has_healed(lab):
    lab.up()
    for orders, event in [("cut n2, heal", "all links healed"),
                          ("stall client:web, heal", "all clients healed"),
                          ("stall n1, partition n1 n2, heal", "all links and clients healed"),
                          ("reject n2 OOM, heal n2", "n2's clients healed"),
                          ("stall client:web, heal client:web", "web's connections healed")]:
        assert [lab.run(*order.split()) for order in orders.split(", ")][-1].strip() == event


def test_the_status_shows_orders_as_pending_done_or_refused(lab):
    lab.up("--replicas", 1)
    lab.run("lag", "n2", "1h")
    lab.call("n1", "SET", "k", "v")
    assert post(lab, "order", ["sync"]) is post(lab, "order", ["sync"]) is None
    assert orders(lab) == [("lag n2 1h", "done"), ("sync", "running")]
    post(lab, "order", ["failover", "n1"])
    wait_for(lambda: orders(lab)[-1] == ("failover n1", "refused"), "the next order to get past")
    assert lab.status()["orders"][-1]["error"] == "n1 is already the primary"


def test_the_page_is_told_what_did_not_happen(lab):
    lab.up("--replicas", 0)
    for ttl in "0", "0s", "0.4ms":
        assert "at least 1ms" in post(lab, "write", {"key": "k", "value": "v", "ttl": ttl})
    post(lab, "configure", {"node": "n1", "name": "replica-expiry", "value": "never"})
    wait_for(lambda: orders(lab) == [("n1: replica-expiry never", "refused")], "the refusal")
    lab.run("pause", "n1")
    assert lab.node("n1")["state"] == "paused"
    assert post(lab, "write", {"key": "k", "value": "v"}) == "n1 is paused"
    lab.run("resume", "n1")
    assert lab.call("n1", "DBSIZE") == 0


def test_step_waits_for_a_key_but_not_before_a_line_with_a_plus(lab, scenario):
    lab.up("--replicas", 0)
    path = scenario("n1 INCR n\n+ n1 INCR n\nn1 INCR n")
    with running(lab.program, "run", path, "--step", "--dir", lab.folder) as process:
        assert [process.stdout.readline().split()[-1] for _ in range(2)] == ["1", "2"]
        assert lab.call("n1", "GET", "n") == b"2"
        assert process.communicate(" ")[0].split()[-1] == "3"
