"""The fields of INFO that monitors read by name."""

import random
import re

import pytest

from support import wait_for, wait_for_sync

from .test_operations import wait_until_blocked

pytestmark = pytest.mark.lapse_only


def fields(node):
    """With their sections, and the form of their values."""
    found = {}
    for section in node.call("INFO", "everything").decode().split("# ")[1:]:
        title, *lines = section.splitlines()
        for name, _, value in (line.partition(":") for line in lines if line):
            if not name.startswith(("cmdstat_", "errorstat_", "latency_percentiles_")):
                is_number = bool(re.fullmatch(r"-?[\d.]+%?", value))
                found[title, name] = is_number or re.findall(r"(\w+)=", value)
    return found


def test_every_field_of_redis_is_there(cluster, lapse, redis_7):
    def in_each_role(program):
        primary = cluster.node(program, appendonly="yes")
        replica = cluster.replica(primary)
        primary.call("SET", "k", "v")
        wait_for_sync(primary, replica)
        return [fields(node) for node in (primary, replica)]

    texts = {"redis_git_sha1", "redis_build_id", "master_replid2", "slave0"}
    for ours, theirs in zip(in_each_role(lapse), in_each_role(redis_7)):
        assert theirs.keys() - ours.keys() == set()
        assert {field for field in theirs if ours[field] != theirs[field]
                and field[1] not in texts} == set()


def test_subexpiry_counts_the_hashes_with_a_field_deadline(cluster, seeds):
    primary, replica = cluster.primary_with_replicas()
    for seed in seeds:
        draw = random.Random(seed)
        for _ in range(150):
            key, other, field = (draw.randrange(4) for _ in range(3))
            primary.attempt(*draw.choice([
                ("HSET", key, field, 1), ("HSET", key, *range(1200)), ("HDEL", key, field),
                *[("HSETEX", key, "EX", 1000, "FIELDS", 1, field, 1)] * 4,
                ("HPERSIST", key, "FIELDS", 2, field, other), ("HSET", key, field, "x" * 300),
                ("RENAME", key, other), ("COPY", key, other, "REPLACE"), ("MOVE", key, 1),
                ("SWAPDB", 0, 1), ("DEL", key), ("SET", key, 1), ("EXPIRE", key, 1000)]))
            replies = primary.client.pipeline(
                ("HTTL", key, "FIELDS", 4, *range(4)) for key in range(4))
            expected = sum(isinstance(ttls, list) and max(ttls) > 0 for ttls in replies)
            line = primary.info("keyspace").get("db0", "subexpiry=0")
            assert line.endswith(f"subexpiry={expected}")
        wait_for_sync(primary, replica)
        assert replica.info("keyspace").get("db0", line).endswith(f"subexpiry={expected}")


def test_latencystats_gives_the_percentiles_asked_for(cluster):
    node = cluster.node(enable_debug_command="yes", latency_tracking_info_percentiles=(50, 100))
    node.client.pipeline([("DEBUG", "SLEEP", 0)] * 9 + [("DEBUG", "SLEEP", 0.02)])
    line = node.info("latencystats")["latency_percentiles_usec_debug"]
    median_us, worst_us = map(float, re.fullmatch(r"p50=([\d.]+),p100=([\d.]+)", line).groups())
    logged_us = max(entry[2] for entry in node.call("SLOWLOG", "GET"))
    assert median_us <= worst_us and 20_000 <= logged_us <= worst_us <= (logged_us + 1) * 1.125
    node.call("CONFIG", "SET", "latency-tracking", "no")
    assert node.info("latencystats") == {}


def test_waiting_clients_are_told_apart(node):
    node.call("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    node.connect().send("BLPOP", "l", 1000)
    wait_until_blocked(node)
    node.connect().send("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", "s", ">")
    wait_for(lambda: node.info("clients")["total_blocking_keys"] == "2", "both to wait")
    clients = node.info("clients")
    assert (clients["total_blocking_keys_on_nokey"], clients["clients_in_timeout_table"]) == (
        "1", "1")


def test_background_work_is_counted_until_a_reset(node):
    node.call("SADD", "large", *(f"member{number}" for number in range(50_000)))
    node.call("RESTORE", "copy", 0, node.call("DUMP", "large"))
    node.call("UNLINK", "large")
    wait_for(lambda: node.info("memory")["lazyfreed_objects"] == "1", "the set to be freed")
    stats = node.info("stats")
    assert stats["dump_payload_sanitizations"] == "1" and int(stats["eventloop_cycles"]) >= 3
    assert int(stats["eventloop_duration_sum"]) >= int(stats["eventloop_duration_cmd_sum"]) > 0
    node.call("CONFIG", "RESETSTAT")
    info = node.info()
    assert (info["lazyfreed_objects"], info["dump_payload_sanitizations"]) == ("0", "0")
