"""ioredis, node-redis and BullMQ. The checks themselves are in node/."""

import contextlib
import fcntl
import os
from pathlib import Path

import pytest

from support import as_dict, find_peer, output_of, running, wait_for, wait_for_sync

SCRIPTS = Path(__file__).resolve().parent / "node"
INSTALLATION = SCRIPTS.parents[3] / "build" / "npm"


@pytest.fixture(scope="session")
def environment():
    """One in which `node` is a recent Node.js, and finds the client libraries."""
    path = find_peer("node")
    if (path is None or not Path(path).with_name("npm").exists() or
            int(output_of(path, "--version")[1:].split(".")[0]) < 20):
        pytest.skip("needs Node.js 20 and npm: install micromamba")
    found = {"PATH": f"{Path(path).parent}:{os.environ['PATH']}",
             "NODE_PATH": str(INSTALLATION / "node_modules")}
    INSTALLATION.mkdir(parents=True, exist_ok=True)
    wanted, installed = (SCRIPTS / "package.json").read_text(), INSTALLATION / "installed.json"
    with open(INSTALLATION / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != wanted:
            (INSTALLATION / "package.json").write_text(wanted)
            output_of("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts",
                      "--omit=optional", cwd=INSTALLATION, environment=found)
            installed.write_text(wanted)
    return found


@contextlib.contextmanager
def script(environment, name, port):
    with running("node", SCRIPTS / name, port, environment=environment) as process:
        yield process
        assert process.communicate(timeout=40)[0] == "passed\n" and process.returncode == 0


@pytest.mark.parametrize("client", ["ioredis", "node-redis"])
def test_client(environment, node, client):
    with script(environment, f"with-{client}.js", node.port):
        pass


def test_bullmq_finishes_delayed_and_retried_jobs_through_a_failover(environment, cluster, redis):
    primary, replica = cluster.primary_with_replicas()
    config = cluster.directory / "sentinel.conf"
    config.write_text(f"sentinel monitor cache 127.0.0.1 {primary.port} 1\n"
                      "sentinel down-after-milliseconds cache 1000\n"
                      "sentinel failover-timeout cache 3000\n")
    sentinel = cluster.node(redis, config=config, sentinel=())
    wait_for(lambda: any(as_dict(state)[b"master-link-status"] == b"ok"
                         for state in sentinel.call("SENTINEL", "REPLICAS", "cache")),
             "Sentinel to know the replica")
    with script(environment, "with-bullmq.js", sentinel.port) as process:
        assert process.stdout.readline() == "queued\n"
        wait_for_sync(primary, replica)
        primary.kill()
        process.stdin.write("killed\n")
    assert replica.connect().call("ZCARD", "bull:mail:completed") == 10
