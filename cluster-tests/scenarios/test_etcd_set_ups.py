"""The set-ups of docs/coordinator.md and docs/shards.md as they are written, on three machines."""

import pytest

from support import ELECTION_PATIENCE_S, Process, output_of, wait_for

from .documents import code_blocks

pytestmark = [pytest.mark.lapse_only, pytest.mark.release_build]

COORDINATOR = code_blocks("coordinator.md")
SHARDS = code_blocks("shards.md")


@pytest.fixture
def machines(machines, cluster):
    """Each runs a member of etcd."""
    command = "exec " + COORDINATOR["On each machine, with its own number as n"]
    for number, machine in enumerate(machines, 1):
        (folder := cluster.directory / f"etcd{number}").mkdir()
        member = Process("sh", folder, ["-c", command], {"n": str(number)}, machine.inside())
        member.start()
        cluster.at_close(member.kill)
    yield machines
    # While they still reach each other.
    for node in cluster.nodes:
        node.stop()


def wait_until_in_sync(machines):
    wait_for(lambda: all(b"\nin_sync:1" in machine.node("INFO", "coordination")
                         for machine in machines), "the nodes", ELECTION_PATIENCE_S)


def test_three_nodes_become_one_group(machines, lapse):
    for machine in machines:
        machine.start("lapse", lapse, COORDINATOR["lapse.conf on every machine"])
    wait_until_in_sync(machines)
    assert [machine.node("INCR", "count") for machine in machines] == [1, 2, 3]


def test_shards_on_several_machines_share_the_slots(machines, lapse, build):
    for machine, shard in zip(machines, "aab"):
        machine.start("lapse", lapse, SHARDS["lapse.conf of every shard"], "--port", "7000",
                      "--shard", shard)
    wait_until_in_sync(machines)
    wait_for(lambda: b"cluster_known_nodes:3" in machines[0].node("CLUSTER", "INFO"), "all records")
    script = f"PATH='{build}':$PATH\n" + SHARDS["On any of the machines"]
    assert output_of(*machines[0].inside("sh", "-ec", script)).endswith("\nOK\n")
    assert machines[2].node("GET", "greeting") == b"hello"
