import pytest

from support import Error, Push, wait_for

from .expiry import let_pass

KINDS = [("subscribe", "PUBLISH", "news", [b"message", b"news"]),
         ("psubscribe", "PUBLISH", "n[a-e]w?", [b"pmessage", b"n[a-e]w?", b"news"]),
         ("ssubscribe", "SPUBLISH", "news", [b"smessage", b"news"])]


def read_push(client):
    message = client.read()
    assert type(message) is (Push if client.protocol == 3 else list)
    return message


@pytest.mark.parametrize("subscribe, publish, name, head", KINDS, ids=[kind[0] for kind in KINDS])
def test_a_subscription_from_start_to_end(node, protocol, subscribe, publish, name, head):
    unsubscribe = subscribe.replace("sub", "unsub")
    client = node.connect(protocol)
    client.send(subscribe, name, "other", name)
    assert [read_push(client) for _ in range(3)] == [
        [subscribe.encode(), channel.encode(), count]
        for channel, count in ((name, 1), ("other", 2), (name, 2))]
    assert node.call("PUBLISH" if publish == "SPUBLISH" else "SPUBLISH", "news", "x") == 0
    assert node.call(publish, "news", b"a\0\r\n") == 1
    assert read_push(client) == [*head, b"a\0\r\n"]
    assert client.call(unsubscribe, name) == [unsubscribe.encode(), name.encode(), 1]
    assert node.call(publish, "news", "x") == 0
    assert client.call(unsubscribe) == [unsubscribe.encode(), b"other", 0]
    assert client.call(unsubscribe) == [unsubscribe.encode(), None, 0]
    assert client.call("PING") == "PONG"


def test_a_resp2_subscriber_is_limited_until_reset(node):
    client = node.connect()
    client.call("SUBSCRIBE", "news")
    assert client.attempt("GET", "k") == Error(
        "ERR Can't execute 'get': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET "
        "are allowed in this context")
    assert client.call("PING", "x") == [b"pong", b"x"]
    assert client.call("RESET") == "RESET"
    assert client.call("GET", "k") is None
    assert node.call("PUBLISH", "news", "x") == 0


def test_a_resp3_subscriber_runs_commands_and_its_own_message_splits_no_reply(node):
    client = node.connect(3)
    client.call("SUBSCRIBE", "news")
    assert client.pipeline([("MULTI",), ("PUBLISH", "news", "x"), ("PING",), ("EXEC",)]) == [
        "OK", "QUEUED", "QUEUED", [1, "PONG"]]
    assert read_push(client) == [b"message", b"news", b"x"]


def test_subscriptions_are_confirmed_while_replies_are_off(node):
    client = node.connect()
    client.send("CLIENT", "REPLY", "OFF")
    client.send("SUBSCRIBE")
    assert client.call("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]


def test_counts_follow_subscribers_that_come_and_go(node):
    first, second = node.connect(), node.connect()
    first.pipeline([("SUBSCRIBE", "a"), ("SUBSCRIBE", "b"), ("PSUBSCRIBE", "a*")])
    second.pipeline([("SUBSCRIBE", "a"), ("PSUBSCRIBE", "a*"), ("SSUBSCRIBE", "s")])
    assert node.call("PUBLISH", "a", "x") == 4
    assert [first.read()[0], first.read()[0]] == [b"message", b"pmessage"]
    assert sorted(node.call("PUBSUB", "CHANNELS")) == [b"a", b"b"]
    assert node.call("PUBSUB", "CHANNELS", "b*") == [b"b"]
    assert node.call("PUBSUB", "NUMSUB", "a", "b", "s") == [b"a", 2, b"b", 1, b"s", 0]
    assert node.call("PUBSUB", "NUMPAT") == 1
    assert node.call("PUBSUB", "SHARDCHANNELS") == [b"s"]
    assert node.call("PUBSUB", "SHARDNUMSUB", "s") == [b"s", 1]
    first.close()
    wait_for(lambda: node.call("PUBSUB", "CHANNELS") == [b"a"], "the subscriber to be gone")
    assert node.call("PUBLISH", "a", "x") == 2


def test_messages_reach_the_subscribers_of_a_replica_in_order(cluster):
    primary, replica = cluster.primary_with_replicas()
    client = replica.connect()
    client.pipeline([("SUBSCRIBE", "news"), ("SSUBSCRIBE", "news")])
    assert replica.call("PUBLISH", "news", "local") == 1
    assert primary.client.pipeline(("PUBLISH", "news", n) for n in range(100)) == [0] * 100
    primary.call("EVAL", "redis.call('SPUBLISH', 'news', 'last')", 0)
    assert [client.read()[2] for _ in range(102)] == [
        b"local", *(b"%d" % n for n in range(100)), b"last"]


def test_expiry_is_announced_for_keys_and_fields(cluster):
    node = cluster.node(notify_keyspace_events="KA")
    listener = node.connect()
    listener.call("PSUBSCRIBE", "__keyspace@0__:*")
    node.call("SET", "k", "v", "PX", 10)
    assert [listener.read()[3] for _ in range(3)] == [b"set", b"expire", b"expired"]
    node.call("HSET", "h", "f", "v")
    node.call("HPEXPIRE", "h", 10, "FIELDS", 1, "f")
    assert [listener.read()[3] for _ in range(4)] == [b"hset", b"hexpire", b"hexpired", b"del"]


@pytest.mark.lapse_only
def test_a_replica_tells_an_expiry_from_a_deletion(cluster):
    primary, replica = cluster.primary_with_replicas(notify_keyspace_events="Egx")
    listener = replica.connect()
    listener.pipeline([("SUBSCRIBE", f"__keyevent@0__:{name}") for name in ("del", "expired")])
    primary.client.pipeline([("SET", "a", "v"), ("DEL", "a"), ("SET", "b", "v", "PX", 10)])
    let_pass(primary, 10)
    assert [listener.read()[1:] for _ in range(2)] == [
        [b"__keyevent@0__:del", b"a"], [b"__keyevent@0__:expired", b"b"]]


def test_only_the_chosen_classes_are_announced(node):
    listener = node.connect()
    listener.call("PSUBSCRIBE", "__key*")
    node.call("SET", "off", "v")
    node.call("CONFIG", "SET", "notify-keyspace-events", "Elm")
    node.client.pipeline([("SELECT", 2), ("SET", "k", "v"), ("RPUSH", "l", "a"), ("GET", "none")])
    assert [listener.read()[2:] for _ in range(2)] == [
        [b"__keyevent@2__:rpush", b"l"], [b"__keyevent@2__:keymiss", b"none"]]
    assert node.attempt("CONFIG", "SET", "notify-keyspace-events", "Q").code == "ERR"


def test_many_clients_in_many_channels_are_each_there_once(node):
    names = [b"channel%d" % number for number in range(30)]
    clients = [node.connect() for _ in range(30)]
    for command, chosen, count in (("SUBSCRIBE", names, 30), ("UNSUBSCRIBE", names[:25], 5),
                                   ("SUBSCRIBE", names[::-1], 30), ("SUBSCRIBE", names, 30)):
        for client in clients:
            client.send(command, *chosen)
            assert [client.read() for _ in chosen][-1][2] == count
        clients.reverse()
    assert node.call("PUBSUB", "NUMSUB", *names)[1::2] == [30] * 30
