"""Who serves a slot, and what the others say."""

import json

import pytest

from support import Error, Push, Router, Shards, key_in, slot_of, wait_for


def moved(key, node):
    return Error(f"MOVED {slot_of(key)} 127.0.0.1:{node.port}")


def cluster_info(node):
    return dict(line.split(":") for line in node.call("CLUSTER", "INFO").decode().split())


def test_only_a_slot_without_a_shard_is_down(etcd):
    shards = Shards(etcd, 2, assign=False)
    first, second = shards.primaries
    assert cluster_info(first)["cluster_state"] == "fail"
    shards.assign("s0", 0, 8000)
    shards.settle()
    mine, nobodys = key_in(0, 8000), key_in(8001, 16383)
    assert first.call("SET", mine, 1) == "OK"
    assert second.attempt("GET", mine) == moved(mine, first)
    for node in first, second:
        assert node.attempt("GET", nobodys) == Error("CLUSTERDOWN Hash slot not served")
        assert [cluster_info(node)[f"cluster_{name}"] for name in
                ("state", "slots_assigned", "size", "known_nodes")] == ["ok", "8001", "1", "2"]
    assert "non local key" in second.attempt("EVAL", f"return redis.call('get', '{mine}')", 0).text


def test_a_replica_redirects_all_but_fresh_reads_and_forwards_what_has_no_key(etcd):
    shards = Shards(etcd, 2, 2)
    primary, replica = shards.groups["s0"]
    key, far = shards.key_of("s0"), shards.key_of("s1")
    assert replica.attempt("GET", key) == moved(key, primary)
    replica.call("READONLY")
    for value in range(200):
        primary.call("SET", key, value)
        assert replica.call("GET", key) == b"%d" % value
    assert replica.client.pipeline(
        [("FLUSHALL",), ("SET", key, 1), ("GET", key), ("GET", far)]) == [
            "OK", moved(key, primary), None, moved(far, shards.primaries[1])]
    replica.call("READWRITE")
    assert replica.attempt("GET", key) == moved(key, primary)


def test_no_client_is_sent_to_a_dead_primary_by_its_replica(etcd):
    shards = Shards(etcd, 2, 3)
    primary, *replicas = shards.groups["s0"]
    key, other = shards.key_of("s0"), shards.primaries[1]
    primary.kill()
    for replica in replicas:
        replica.client.send("SET", key, "v")
    assert other.call("SET", shards.key_of("s1"), "v") == "OK"
    assert cluster_info(other)["cluster_state"] == "ok"
    replies = {replica: replica.client.read() for replica in replicas}
    shards.settle()
    successor, follower, _ = shards.groups["s0"]
    assert replies == {successor: "OK", follower: moved(key, successor)}
    assert other.attempt("GET", key) == moved(key, successor)
    line, = (line.split() for line in other.call("CLUSTER", "NODES").decode().splitlines()
             if f":{primary.port}@" in line)
    assert (line[2], line[7]) == ("slave,fail", "disconnected")


def test_cluster_failover_switches_over_and_ids_outlast_restarts(etcd):
    shards = Shards(etcd, 1, 2)
    primary, replica = shards.nodes
    ids = {node: node.call("CLUSTER", "MYID") for node in shards.nodes}
    line, = replica.call("CLUSTER", "REPLICAS", ids[primary])
    assert line.split()[:4] == [ids[replica], b"127.0.0.1:%d@0" % replica.port, b"myself,slave",
                                ids[primary]]
    assert "lapse-ctl promote" in replica.attempt("CLUSTER", "FAILOVER", "TAKEOVER").text
    primary.call("SET", "k", "v")
    assert replica.call("CLUSTER", "FAILOVER") == "OK"
    wait_for(lambda: replica.call("ROLE")[0] == b"master", "the switchover")
    assert primary.connect().attempt("GET", "k") == moved("k", replica)
    assert replica.call("GET", "k") == b"v"
    primary.stop()
    primary.start()
    shards.settle()
    assert {node: node.call("CLUSTER", "MYID") for node in shards.nodes} == ids
    assert len({node.call("CLUSTER", "MYSHARDID") for node in shards.nodes}) == 1


def test_commands_for_the_bus_name_what_to_use(etcd):
    node, = Shards(etcd, 1).nodes
    for command, advice in [("ADDSLOTS 1", "rebalance"), ("SETSLOT 1 STABLE", "rebalance"),
                            ("MEET 127.0.0.1 1", "rebalance"), ("DELSLOTS 1", "drain"),
                            ("FORGET x", "forget"), ("RESET", "drain"), ("BUMPEPOCH", "status")]:
        assert f"lapse-ctl {advice}" in node.attempt("CLUSTER", *command.split()).text
    assert "not the primary of that shard" in node.attempt("LAPSE.PEER", "PUBLISH", 1, "s0", 1).text


def test_a_large_table_is_walked_while_others_are_served(etcd):
    node, = Shards(etcd, 1).nodes
    keys = [f"key:{number}" for number in range(40000)]
    node.client.pipeline(("SET", key, "") for key in keys)
    slot = slot_of(keys[0])
    wanted = sorted(key.encode() for key in keys if slot_of(key) == slot)
    asker = node.connect()
    assert sorted(asker.call("CLUSTER", "GETKEYSINSLOT", slot, 100)) == wanted
    assert asker.pipeline([("CLUSTER", "COUNTKEYSINSLOT", slot), ("DEL", keys[0]),
                           ("CLUSTER", "COUNTKEYSINSLOT", slot)]) == [len(wanted), 1,
                                                                      len(wanted) - 1]
    assert sum(asker.pipeline(("CLUSTER", "COUNTKEYSINSLOT", each)
                              for each in range(16384))) == len(keys) - 1

    def is_seen_waiting():
        asker.call("SET", "changed", "")
        asker.send("CLUSTER", "COUNTKEYSINSLOT", slot)
        seen = node.info("clients")["blocked_clients"] == "1"
        assert asker.read() == len(wanted) - 1
        return seen
    wait_for(is_seen_waiting, "another client to be served during a walk")


@pytest.mark.parametrize("copy", [0, 1], ids=["primary", "replica"])
def test_clients_hear_of_a_slot_that_leaves(etcd, copy):
    shards = Shards(etcd, 2, 2)
    source, target = shards.groups["s0"][copy], shards.primaries[1]
    leaves, stays = key_in(0, 4000), key_in(4001, 8000)
    blocked, unmoved, watcher, tracker, listener = (source.connect(3) for _ in range(5))
    for connection in blocked, unmoved, watcher, tracker:
        connection.call("READONLY")
    blocked.send("XREAD", "BLOCK", 0, "STREAMS", leaves, "$")
    unmoved.send("XREAD", "BLOCK", 0, "STREAMS", stays, "$")
    wait_for(lambda: source.info("clients")["blocked_clients"] == "2")
    watcher.pipeline([("WATCH", leaves), ("MULTI",), ("PING",)])
    tracker.pipeline([("CLIENT", "TRACKING", "ON"), ("EXISTS", leaves), ("EXISTS", stays)])
    listener.pipeline([("SSUBSCRIBE", leaves), ("SSUBSCRIBE", stays)])

    shards.move("s0", "s1", 0, 4000)
    assert blocked.read() == moved(leaves, target)
    assert watcher.call("EXEC") is None
    assert tracker.read() == Push([b"invalidate", [leaves.encode()]])
    assert listener.read() == Push([b"sunsubscribe", leaves.encode(), 1])
    router = Router(shards)
    router.call("XADD", stays, "1-1", "f", "v")
    router.call("SPUBLISH", stays, "still here")
    router.close()
    assert list(unmoved.read()) == [stays.encode()]
    assert listener.read() == Push([b"smessage", stays.encode(), b"still here"])


def test_a_target_that_has_not_heard_of_the_move_sends_nobody_back(cluster, etcd):
    shards = Shards(etcd, 1)
    relay = cluster.relay(etcd.members[0])
    source, (target,) = shards.nodes[0], shards.add(
        "late", coordinator=f"http://127.0.0.1:{relay.port}")
    key = key_in(0, 100)
    source.call("SET", key, "v")
    relay.stall()
    source.call("LAPSE.SLOTS", "MOVE", "late", 0, 100)
    wait_for(lambda: source.attempt("GET", key) == moved(key, target), "the move")
    follower = target.connect()
    follower.send("GET", key)
    wait_for(lambda: b"cmd=get" in target.call("CLIENT", "LIST"), "the request to arrive")
    relay.heal()
    assert follower.read() == b"v"


def test_clients_find_their_way_after_etcd_has_lost_its_data(etcd):
    shards = Shards(etcd, 2, 2)
    (primary, replica), key, far = shards.groups["s0"], shards.key_of("s0"), shards.key_of("s1")
    layout = primary.call("CLUSTER", "SLOTS")
    for name in reversed(shards.groups):
        etcd.delete(f"lapse/shards/{name}")
    wait_for(lambda: all("lapse-ctl promote" in node.log() for node in shards.nodes), "the news")
    assert [node.call("CLUSTER", "SLOTS") for node in shards.nodes] == [layout] * 4
    assert replica.attempt("SET", key, "v") == moved(key, primary)
    assert primary.attempt("SET", far, "v") == moved(far, shards.primaries[1])


def test_five_hundred_shards_are_listed(etcd):
    shards = Shards(etcd, 1, assign=False)
    node, record = shards.nodes[0], etcd.record("s0")
    for index in range(500):
        # Nothing dials these, since nothing is published.
        members = [{"name": f"127.0.0.1:{1 + 3 * index + copy}", "id": f"{index:08}{copy + 1:08}",
                    "in_sync": True} for copy in range(3)]
        etcd.put(f"lapse/shards/other{index}", json.dumps({
            **record, "members": members, "primary": members[0]["name"],
            "slots": [[32 * index, 32 * index + 31]]}))
    wait_for(lambda: cluster_info(node)["cluster_size"] == "500", "all records")
    for _ in "made", "kept":
        assert [(first, last, primary[1], len(replicas)) for first, last, primary, *replicas
                in node.call("CLUSTER", "SLOTS")] == [
                    (32 * index, 32 * index + 31, 1 + 3 * index, 2) for index in range(500)]
        lines = node.call("CLUSTER", "NODES").splitlines()
        assert len({line.split()[0] for line in lines}) == len(lines) == 1501
        assert len(node.call("CLUSTER", "SHARDS")) == 501
