"""Redis Cluster's libraries and tools, unchanged, through moves and failovers."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from support import Shards, find_peer, output_of, run, running, wait_for

pytestmark = pytest.mark.release_build

HERE = Path(__file__).resolve().parent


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


def disturb_program(etcd, *command, **options):
    shards = Shards(etcd, 3, 2)
    with running(*command, shards.nodes[0].port, **options) as process:
        def errors_since():
            process.stdin.write("\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())
        disturb(shards, errors_since)


@pytest.mark.parametrize("library", ["ioredis", "node-redis", "valkey-glide"])
def test_node_library(npm, etcd, library):
    disturb_program(etcd, "node", HERE / "clients.js", library, environment=npm)


def test_redis_py(etcd):
    if shutil.which("micromamba") is None:
        pytest.skip("Debian 12's redis-py cannot get over a dead node: install micromamba")
    disturb_program(etcd, find_peer("python"), "-I", HERE / "with_redis_py.py")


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
