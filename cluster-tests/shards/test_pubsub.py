"""PUBLISH across shards, and shard channels."""

from support import Error, Shards, free_port, wait_for


def subscribers(nodes, command="SUBSCRIBE", channel="news"):
    connections = [node.connect() for node in nodes]
    for connection in connections:
        connection.call(command, channel)
    return connections


def until_end(subscriber):
    return list(iter(lambda: subscriber.read()[2], b"end"))


def numbered(first, count, prefix=b""):
    return [b"%b%d" % (prefix, number) for number in range(first, first + count)]


def publish(node, messages):
    replies = node.client.pipeline(("PUBLISH", "news", message) for message in messages)
    assert not [reply for reply in replies if isinstance(reply, Error)]


def links_to(node):
    return node.call("CLIENT", "LIST").count(b"cmd=lapse.peer")


def test_every_node_gets_each_message_once_and_in_order(etcd):
    shards = Shards(etcd, 3, 2)
    listeners = subscribers(shards.nodes)
    assert [links_to(node) for node in shards.nodes] == [0] * 6
    publishers = {b"a": shards.groups["s0"][0], b"b": shards.groups["s1"][1]}
    for first in range(0, 1000, 100):
        for name, node in publishers.items():
            publish(node, numbered(first, 100, name))
    for listener in listeners:
        heard = [listener.read()[2] for _ in range(2000)]
        for name in publishers:
            assert [each for each in heard if each.startswith(name)] == numbered(0, 1000, name)
    shards.primaries[2].call("EVAL", "redis.call('publish', 'news', 'end')", 0)
    assert [until_end(listener) for listener in listeners] == [[]] * 6


def test_a_shard_channel_stays_in_its_shard(etcd):
    shards = Shards(etcd, 2, 2)
    channel = shards.key_of("s0")
    listeners = subscribers(shards.groups["s0"], "SSUBSCRIBE", channel)
    for node in shards.groups["s0"]:
        node.call("SPUBLISH", channel, node.port)
    for listener in listeners:
        assert [int(listener.read()[2]) for _ in range(2)] == [
            node.port for node in shards.groups["s0"]]
    assert shards.primaries[1].attempt("SPUBLISH", channel, "").text.startswith("MOVED")
    assert links_to(shards.primaries[1]) == 0


def test_messages_outlast_the_receivers_primary(etcd):
    shards = Shards(etcd, 2, 3)
    sender, (doomed, *survivors) = shards.primaries[0], shards.groups["s1"]
    listeners = subscribers(survivors)
    publish(sender, numbered(0, 500))
    doomed.kill()
    publish(sender, [*numbered(500, 500), "end"])
    assert [until_end(listener) for listener in listeners] == [numbered(0, 1000)] * 2


def test_a_new_primary_sends_what_the_old_one_had_not(etcd):
    shards = Shards(etcd, 3, 2)
    (doomed, heir), prompt, late = shards.groups["s0"], shards.primaries[1], shards.primaries[2]
    listeners = subscribers([heir, prompt, late])
    late.call("CLIENT", "PAUSE", 60000, "WRITE")
    publish(doomed, numbered(0, 100))
    for listener in listeners[:2]:
        assert [listener.read()[2] for _ in range(100)] == numbered(0, 100)
    doomed.kill()
    wait_for(lambda: heir.call("ROLE")[0] == b"master", "the failover")
    late.call("CLIENT", "UNPAUSE")
    publish(heir, ["end"])
    assert [until_end(listener) for listener in listeners] == [[], [], numbered(0, 100)]


def test_a_stalled_shard_holds_up_nobody_and_its_backlog_is_bounded(etcd):
    shards = Shards(etcd, 3)
    sender, prompt, stalled = shards.primaries
    listener, early = subscribers([prompt, stalled])
    # With the link up, the batch that the pause holds is the first: one large message.
    publish(sender, ["end"])
    assert until_end(listener) == until_end(early) == []
    early.close()
    stalled.call("CLIENT", "PAUSE", 60000, "WRITE")
    for number in range(80):
        sender.call("PUBLISH", "other", b"x" * (1 << 20))
        sender.call("PUBLISH", "news", number)
    assert [listener.read()[2] for _ in range(80)] == numbered(0, 80)
    assert "Shard s2 is too far behind" in sender.log()
    assert "Shard s1" not in sender.log()
    listener, = subscribers([stalled])
    stalled.call("CLIENT", "UNPAUSE")
    publish(sender, ["end"])
    heard = until_end(listener)
    assert 50 < len(heard) < 80 and heard == numbered(80 - len(heard), len(heard))


def test_shards_log_in_as_replicas_do_and_over_tls(etcd, authority):
    nodes = []
    for name in "s0", "s1":
        nodes.append(etcd.node(
            shard=name, cluster_enabled="yes", port=0, tls_port=free_port(), tls_replication="yes",
            masteruser="peer", masterauth="secret", user=("peer", "on", ">secret", "+psync"),
            requirepass="other", **authority.directives()))
        nodes[-1].tls = authority.client_context(authority.issue("client"))
        nodes[-1].call("AUTH", "other")
    wait_for(lambda: len(nodes[0].call("CLUSTER", "SHARDS")) == 2, "the shards to meet")
    listener = nodes[1].connect()
    listener.pipeline([("AUTH", "other"), ("SUBSCRIBE", "news")])
    publish(nodes[0], ["hello", "end"])
    assert until_end(listener) == [b"hello"]
