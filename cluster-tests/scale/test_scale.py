"""The simulation of a large cluster, at a small size. Its times are simulated, and repeat."""

import json

import pytest

from support.processes import output_of, run

SHARDS = 30
NODES = 3 * SHARDS


def simulate(build, *arguments):
    lines = output_of(build / "lapse-scale", *arguments).splitlines()
    return {phase["phase"]: phase for phase in map(json.loads, lines)}


@pytest.fixture(scope="module")
def phases(build):
    """On an etcd with one core a member, which this many nodes keep busy."""
    return simulate(build, "new", SHARDS, 1)


def test_shards_are_founded_side_by_side(phases):
    assert phases["start"]["transactions"] < 5 * NODES


def test_nodes_stay_with_a_member_that_is_only_busy(phases):
    assert phases["start"]["watches"] < 4 * NODES
    assert phases["failover"]["pages"] == 0


def test_at_rest_a_node_only_probes(phases):
    rest = phases["rest"]
    assert 0 < rest["probes"] <= NODES * (rest["seconds"] + 1)
    assert rest["audits"] == rest["pages"] == rest["transactions"] == rest["events"] == 0


def test_a_change_is_sent_to_each_node_once(phases):
    """It is of one record and of the cluster's key."""
    assert phases["change"]["events"] == 2 * NODES
    assert phases["change"]["seconds"] < 0.05


def test_the_shards_spread_over_the_members(phases):
    assert NODES / 6 <= phases["break"]["watches"] / 2 < NODES / 2


def test_a_third_of_the_primaries_is_replaced_as_fast_as_one(phases):
    failover = phases["failover"]
    assert failover["failovers"] == failover["killed"] == SHARDS // 3
    assert failover["median"] <= failover["worst"] < 1.3


def test_no_node_hears_the_reports_of_other_shards(phases):
    """Each failover changes a record twice, and each of two reports twice."""
    failover = phases["failover"]
    assert failover["events"] <= failover["killed"] * (2 * (NODES - failover["killed"]) + 8)


def test_all_nodes_come_back_from_a_power_cut_with_one_reading_each(build):
    assert simulate(build, "old", 12)["start"]["pages"] == 2 * 3 * 12


def test_a_ready_cluster_changes_no_record_to_start(build):
    assert simulate(build, "ready", 3)["start"]["transactions"] == 0


def test_bad_arguments_get_the_usage(build):
    assert "usage:" in run(build / "lapse-scale", "new", "many").stderr
