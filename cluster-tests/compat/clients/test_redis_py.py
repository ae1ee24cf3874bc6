from concurrent.futures import ThreadPoolExecutor

import pytest
import redis as redis_py

from support import wait_for

pytestmark = pytest.mark.release_build


def connect(node):
    return redis_py.Redis("127.0.0.1", node.port, client_name="test", socket_timeout=20)


@pytest.fixture
def client(node):
    with connect(node) as connected:
        yield connected


@pytest.mark.parametrize("transaction", [True, False])
def test_pipeline(client, transaction):
    pipeline = client.pipeline(transaction)
    pipeline.set("k", "v", ex=100).incr("n").hset("h", mapping={"a": 1}).hgetall("h").incr("k")
    pipeline.zadd("z", {"a": 1.5}).zrange("z", 0, -1, withscores=True)
    client.register_script("return redis.call('GET', KEYS[1])")(["k"], client=pipeline)
    replies = pipeline.execute(raise_on_error=False)
    assert isinstance(replies.pop(4), redis_py.ResponseError)
    assert replies == [True, 1, 1, {b"a": b"1"}, 1, [(b"a", 1.5)], b"v"]


def test_optimistic_transactions_lose_no_update(client):
    def increment(pipeline):
        value = int(pipeline.get("n") or 0)
        pipeline.multi()
        pipeline.set("n", value + 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: client.transaction(increment, "n"), range(100)))
    assert client.get("n") == b"100"


def test_a_lock_excludes_extends_and_lapses(client):
    first, second = client.lock("lock", timeout=100), client.lock("lock", timeout=0.02)
    assert first.acquire(blocking=False) and not second.acquire(blocking=False)
    assert first.extend(100) and client.ttl("lock") > 150
    first.release()
    assert second.acquire(blocking=False)
    assert first.acquire(blocking_timeout=20)
    with pytest.raises(redis_py.exceptions.LockNotOwnedError):
        second.release()


def test_pubsub(client):
    with client.pubsub() as subscriber:
        subscriber.subscribe("news")
        subscriber.psubscribe("n*")
        wait_for(lambda: client.pubsub_numpat() == 1)
        assert client.publish("news", "hello") == 2
        messages = [subscriber.get_message(timeout=20) for _ in range(4)]
    assert [(message["type"], message["data"]) for message in messages] == [
        ("subscribe", 1), ("psubscribe", 2), ("message", b"hello"), ("pmessage", b"hello")]


def test_iterators_and_parsed_replies(client):
    client.mset({f"k{n}": n for n in range(300)})
    client.hset("h", mapping={f"f{n}": n for n in range(300)})
    assert len(set(client.scan_iter("k*", _type="string"))) == len(dict(client.hscan_iter("h")))
    assert client.info()["db0"]["keys"] == 301
    assert client.client_info()["name"] == client.client_list()[0]["name"] == "test"
    assert client.config_get("databases") == {"databases": "16"}
    assert client.command()["get"]["arity"] == 2


def test_errors_become_their_exceptions(cluster):
    _, replica = cluster.primary_with_replicas()
    with connect(replica) as client:
        with pytest.raises(redis_py.ReadOnlyError):
            client.set("k", "v")
        with pytest.raises(redis_py.exceptions.NoScriptError):
            client.evalsha("0" * 40, 0)
