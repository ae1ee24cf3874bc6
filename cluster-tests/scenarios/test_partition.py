"""docs/failover.md as it is written, on three machines that are network namespaces."""

import sys

import pytest

from support import ELECTION_PATIENCE_S, Error, output_of, wait_for

from .documents import code_blocks
from .sentinels import wait_for_successor, wait_until_acquainted

pytestmark = pytest.mark.lapse_only


def is_refused(reply, code):
    return isinstance(reply, Error) and reply.code == code


def test_a_primary_that_is_cut_off_stops_is_replaced_and_rejoins(machines, lapse, redis):
    blocks = code_blocks("failover.md")
    old, *others = machines
    old.start("lapse", lapse, blocks["lapse.conf on every machine"])
    for machine in others:
        machine.start("lapse", lapse, blocks["lapse.conf on every machine"] +
                      blocks["Add to lapse.conf on the second and third machine"])
    wait_for(lambda: len(old.node("ROLE")[2]) == 2, "both replicas")
    for machine in machines:
        machine.start("sentinel", redis, blocks["sentinel.conf on every machine"], "--sentinel")
    wait_until_acquainted([machine.sentinel for machine in machines], "cache")
    assert old.node("SET", "kept", "before") == "OK"
    wait_for(lambda: all(machine.node("GET", "kept") for machine in others), "the write")

    old.cut_off()
    assert old.node("SET", "doomed", "v") == "OK"
    wait_for(lambda: is_refused(old.node("SET", "doomed", "v"), "NOREPLICAS"), "writes to stop")
    address, _ = wait_for_successor([machine.sentinel for machine in others], "cache",
                                    (old.address, 6379))
    new = next(machine for machine in others if machine.address == address)
    wait_for(lambda: new.node("SET", "greeting", "hello") == "OK", "the new primary's replica")
    assert old.sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "cache")[0] == old.address.encode()

    old.plug_in()
    wait_for(lambda: old.node("MGET", "kept", "greeting", "doomed") == [b"before", b"hello", None],
             "the old primary to rejoin", ELECTION_PATIENCE_S)
    assert "iscard" in old.servers["lapse"].log()
    application = old.inside(sys.executable, "-c", blocks["An application"])
    assert output_of(*application) == "b'hello'\n"
    assert new.node("TTL", "greeting") > 0
