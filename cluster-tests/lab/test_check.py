"""The checker finds each anomaly where it is, and not where a setting cures it."""

import json

import pytest

# Each run is as long as the seed's first fault.
CUT_REPLICA, KILLED_BEHIND_LAG, SLOW_CLOCK = 2, 5, 3


def check(lab, seed, *options):
    result = lab.attempt("check", "--json", "--duration", "2s", "--seed", seed, *options)
    assert result.stdout, result.stderr
    found = json.loads(result.stdout)
    assert found["reads"] > 0 and found["acknowledged_writes"] > 0 and found["foreign_reads"] == 0
    assert result.returncode == (found["expired_reads"] > 0), result.stderr
    return found


@pytest.mark.parametrize("mode", ["primary-clock", "naive"])
def test_only_a_naive_replica_serves_expired_keys_while_it_is_cut_off(lab, mode):
    found = check(lab, CUT_REPLICA, "--set", f"replica-expiry={mode}")
    assert (found["expired_reads"] > 0) == (mode == "naive")
    assert found["stale_reads"] > 0 and found["stale_worst_ms"] > 0 and found["false_misses"] > 0
    assert found["lost_writes"] == 0


@pytest.mark.parametrize("seed", [CUT_REPLICA, SLOW_CLOCK])
def test_fresh_reads_are_never_stale_and_never_a_false_miss(lab, seed):
    found = check(lab, seed, "--set", "replica-reads=fresh")
    assert (found["stale_reads"], found["false_misses"], found["expired_reads"]) == (0, 0, 0)


@pytest.mark.parametrize("server", ["lapse", "redis"])
def test_only_redis_serves_expired_keys_by_a_slow_clock(lab, server, request):
    found = check(lab, SLOW_CLOCK, "--server", request.getfixturevalue(server).path)
    assert (found["expired_reads"] > 0) == (server == "redis")


@pytest.mark.parametrize("sync_replicas", [0, 1])
def test_only_asynchronous_replication_loses_acknowledged_writes(lab, sync_replicas):
    found = check(lab, KILLED_BEHIND_LAG, "--set", f"sync-replicas={sync_replicas}")
    assert (found["lost_writes"] > 0) == (sync_replicas == 0)
    assert found["expired_reads"] == 0


def test_the_report_follows_the_progress(lab):
    lines = lab.run("check", "--duration", "1s", "--seed", 10).splitlines()
    assert lines[1].endswith("s of 1s  n1 restarted as the primary")
    assert lines[-2].split() == ["lost", "acknowledged", "writes", "0"]
    assert lines[-1].startswith("  time without a primary") and "longest" in lines[-1]
