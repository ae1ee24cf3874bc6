"""A lab that leaves failover to stock Sentinels."""

import pytest

from support import ELECTION_PATIENCE_S, wait_for

pytestmark = pytest.mark.lapse_only


@pytest.fixture
def supervised(lab, redis):
    lab.up("--sentinel", "--sentinel-server", redis.path, "--real-clocks")
    return lab


def test_failover_returns_once_every_sentinel_names_the_successor(supervised):
    supervised.run("lag", "n1", "100ms")
    supervised.run("failover")
    status = supervised.status()
    assert {sentinel["follows"] for sentinel in status["sentinels"]} == {status["primary"]}
    assert supervised.node("n1")["role"] == "replica"


def test_a_killed_primary_is_replaced_and_restarts_as_a_replica(supervised):
    supervised.call("n1", "SET", "k", "v")
    supervised.run("sync")
    supervised.run("kill", "n1")
    wait_for(lambda: supervised.status()["primary"], "an election", ELECTION_PATIENCE_S)
    supervised.run("restart", "n1")
    supervised.run("sync")
    assert (supervised.node("n1")["role"], supervised.call("n1", "GET", "k")) == ("replica", b"v")
