"""The two ways into a cluster, as docs/shards.md gives them."""

import itertools

from support import Router, Shards, dump, wait_for
from support.dump import differences
from support.etcd import wait_for_group
from support.processes import Process

from .redis_cluster import start_redis_cluster


def stop_for_cluster_mode(node):
    node.stop()
    node.arguments = [*node.arguments, "--cluster-enabled", "yes"]


def test_a_single_shard_becomes_a_cluster_by_a_rolling_restart(etcd):
    primary, *replicas = nodes = etcd.group(3, shard="s0")
    numbers = itertools.count()

    def write_more(node):
        assert set(node.client.pipeline(
            ("SET", f"key:{next(numbers)}", "v", "EX", 9999) for _ in range(100))) == {"OK"}

    for node in replicas:
        write_more(primary)
        stop_for_cluster_mode(node)
        node.start()
        wait_for_group(*nodes)
    primary.call("FAILOVER")
    wait_for(lambda: primary.call("ROLE")[0] == b"slave", "the switchover")
    heir = wait_for_group(*nodes)[0]
    write_more(heir)
    stop_for_cluster_mode(primary)
    primary.start()

    shards = Shards(etcd, 0)
    shards.groups["s0"] = nodes
    shards.add("s1")
    assert shards.ranges("s0") == [[0, 16383]]
    shards.move("s0", "s1", 0, 8000)
    router = Router(shards)
    assert [router.call("TTL", f"key:{number}") > 0 for number in range(300)] == [True] * 300
    router.close()


def test_a_replica_refuses_a_primary_that_uses_another_database(etcd):
    primary, replica = etcd.group(2)
    primary.client.pipeline([("SELECT", 3), ("SET", "key", "v")])
    stop_for_cluster_mode(replica)
    # It may stop before it is seen to listen.
    Process.start(replica)
    assert replica.wait_for_exit() == 1
    assert "Database 3 has 1 keys" in replica.log()
    assert primary.call("GET", "key") == b"v"


def test_from_a_live_redis_cluster(cluster, etcd, redis):
    ranges = [(0, 5000, 12000, 16383), (5001, 11999)]
    sources = start_redis_cluster(cluster, redis, ranges)
    shards = Shards(etcd, 2, assign=False)
    nodes = shards.primaries
    as_members = [node.arguments for node in nodes]

    def write(first):
        for source, number in itertools.product(sources, range(first, first + 100)):
            source.client.pipeline([("SET", f"text:{number}", number, "EXAT", 7258118400),
                                    ("HSET", f"hash:{number % 7}", number, "v"),
                                    ("RPUSH", f"list:{number % 7}", number)])

    write(0)
    for node, source, slots in zip(nodes, sources, ranges):
        node.call("LAPSE.SLOTS", "ASSIGN", *slots)
        node.stop()
        node.arguments = ["--port", node.port, "--bind", "127.0.0.1", "--dir", node.directory,
                          "--replicaof", "127.0.0.1", source.port]
        node.start()
        wait_for(lambda: node.info("replication")["master_link_status"] == "up")
    write(100)
    for source in sources:
        source.call("CLIENT", "PAUSE", 600000, "WRITE")
    for node, source, arguments in zip(nodes, sources, as_members):
        offset = int(source.info("replication")["master_repl_offset"])
        wait_for(lambda: int(node.info("replication")["slave_repl_offset"]) >= offset)
        node.call("REPLICAOF", "NO", "ONE")
        node.client.send("SHUTDOWN", "SAVE")
        assert node.wait_for_exit() == 0
        node.arguments = arguments
        node.start()
    shards.settle()
    for name in shards.groups:
        shards.groups[name].append(etcd.node(shard=name, **shards.directives))
    shards.settle()

    assert sum(node.call("DBSIZE") for node in nodes) == 214
    for (primary, replica), source in zip(shards.groups.values(), sources):
        assert differences(dump(primary), dump(source)) == []
        assert replica.call("DBSIZE") == primary.call("DBSIZE")
        source.call("CLIENT", "UNPAUSE")
