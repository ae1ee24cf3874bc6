"""Redis Cluster's libraries and tools, unchanged, through moves and failovers."""

import contextlib
import itertools
import json
import queue
import threading
from pathlib import Path

import pytest
from redis.cluster import RedisCluster
from redis.exceptions import RedisClusterException, RedisError

from support import Shards, output_of, run, running, wait_for


def disturb(shards, errors_since):
    """`errors_since` returns once the client works, with the errors that it has met."""
    assert errors_since() == []
    shards.move("s0", "s2", 0, 3000)
    shards.move("s2", "s1", 1000, 3000)
    assert errors_since() == []
    heir = shards.groups["s1"][1]
    heir.call("CLUSTER", "FAILOVER")
    wait_for(lambda: heir.call("ROLE")[0] == b"master", "the switchover")
    shards.settle()
    assert errors_since() == []
    shards.primaries[2].kill()
    shards.settle()
    assert [error for error in errors_since()
            if any(code in error for code in ("CLUSTERDOWN", "TRYAGAIN", "ASK "))] == []


@pytest.mark.parametrize("library", ["ioredis", "node-redis", "valkey-glide"])
def test_node_library(npm, etcd, library):
    shards = Shards(etcd, 3, 2)
    with running("node", Path(__file__).with_name("clients.js"), library, shards.nodes[0].port,
                 environment=npm) as process:
        def errors_since():
            process.stdin.write("\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())
        disturb(shards, errors_since)


@contextlib.contextmanager
def redis_py_at_work(port):
    # With read_from_replicas, version 4.3 can fail on an index of its own after any MOVED.
    client = RedisCluster("127.0.0.1", port)
    is_asked, is_over, reports = threading.Event(), threading.Event(), queue.Queue()
    acknowledged = dict.fromkeys((f"key:{index}" for index in range(30)), 0)

    def play(number):
        for key in acknowledged:
            assert int(client.get(key) or 0) >= acknowledged[key], f"{key} has gone back"
            client.set(key, number)
            acknowledged[key] = number
        assert client.mget_nonatomic(list(acknowledged)) == [b"%d" % number] * len(acknowledged)

    def work():
        errors = []
        for number in itertools.takewhile(lambda _: not is_over.wait(0.005), itertools.count(1)):
            was_asked = is_asked.is_set()
            try:
                play(number)
            except (RedisError, RedisClusterException) as error:
                errors.append(repr(error))
                continue
            except Exception as error:
                reports.put(error)
                return
            if was_asked:
                is_asked.clear()
                reports.put(errors)
                errors = []

    def errors_since():
        is_asked.set()
        report = reports.get(timeout=60)
        if isinstance(report, Exception):
            raise report
        return report

    worker = threading.Thread(target=work)
    worker.start()
    try:
        yield errors_since
    finally:
        is_over.set()
        worker.join()
        client.close()


def test_redis_py(etcd):
    shards = Shards(etcd, 3, 2)
    with redis_py_at_work(shards.nodes[0].port) as errors_since:
        disturb(shards, errors_since)


def test_redis_cli_and_benchmark(etcd, redis):
    shards = Shards(etcd, 4, 2)
    cli, benchmark = (Path(redis.path).with_name(name) for name in ("redis-cli", "redis-benchmark"))
    port = shards.nodes[0].port
    rounds = itertools.count(1)

    def errors_since():
        replies = output_of(cli, "-c", "-p", port, stdin="".join(
            f"INCR counter:{index}\n" for index in range(20))).splitlines()
        assert [line for line in replies if not line.startswith("->")] == [str(next(rounds))] * 20
        report = output_of(cli, "--cluster", "check", f"127.0.0.1:{port}")
        assert "All nodes agree" in report and "All 16384 slots covered" in report
        result = run(benchmark, "--cluster", "-p", port, "-t", "set,get,mset", "-n", 300, "-c", 8,
                     "-r", 1000, "--csv")
        assert result.returncode == 0 and '"MSET (10 keys)"' in result.stdout, result
        return result.stderr.splitlines()
    disturb(shards, errors_since)
