"""ioredis, node-redis and BullMQ. The checks themselves are in node/."""

import contextlib
from pathlib import Path

import pytest

from support import as_dict, running, wait_for, wait_for_sync

pytestmark = pytest.mark.release_build

SCRIPTS = Path(__file__).resolve().parent / "node"


@contextlib.contextmanager
def script(npm, name, port):
    with running("node", SCRIPTS / name, port, environment=npm) as process:
        yield process
        assert process.communicate(timeout=40)[0] == "passed\n" and process.returncode == 0


@pytest.mark.parametrize("client", ["ioredis", "node-redis"])
def test_client(npm, node, client):
    with script(npm, f"with-{client}.js", node.port):
        pass


def test_bullmq_finishes_delayed_and_retried_jobs_through_a_failover(npm, cluster, redis):
    primary, replica = cluster.primary_with_replicas()
    config = cluster.directory / "sentinel.conf"
    config.write_text(f"sentinel monitor cache 127.0.0.1 {primary.port} 1\n"
                      "sentinel down-after-milliseconds cache 1000\n"
                      "sentinel failover-timeout cache 3000\n")
    sentinel = cluster.node(redis, config=config, sentinel=())
    wait_for(lambda: any(as_dict(state)[b"master-link-status"] == b"ok"
                         for state in sentinel.call("SENTINEL", "REPLICAS", "cache")),
             "Sentinel to know the replica")
    with script(npm, "with-bullmq.js", sentinel.port) as process:
        assert process.stdout.readline() == "queued\n"
        wait_for_sync(primary, replica)
        primary.kill()
        process.stdin.write("killed\n")
    assert replica.connect().call("ZCARD", "bull:mail:completed") == 10
