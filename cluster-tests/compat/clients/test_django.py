"""A Django cache that writes to the primary and reads from a replica."""

import pytest
from django.conf import settings
from django.utils.module_loading import import_string

from support import wait_for_sync

from ..expiry import lazy_node, let_pass

pytestmark = pytest.mark.release_build


@pytest.fixture
def site(cluster):
    if not settings.configured:
        settings.configure()
    primary = lazy_node(cluster)
    replica = cluster.replica(primary)
    backend = import_string("django_redis.cache.RedisCache")
    cache = backend([f"redis://127.0.0.1:{node.port}/1" for node in (primary, replica)], {})
    return cache, primary, replica


def test_the_cache_interface(site):
    cache, primary, replica = site
    cache.set("user", {"name": "a", "roles": [1, 2]}, 100)
    cache.set_many({"a": 1, "b": 2, "temporary": 3}, None)
    assert cache.add("new", 1) and not cache.add("new", 2)
    assert cache.incr("a", 10) == 11 and cache.touch("b", 500)
    assert cache.delete_pattern("temp*") == 1
    with cache.lock("lock", timeout=10):
        assert not cache.lock("lock").acquire(blocking=False)
    wait_for_sync(primary, replica)
    assert cache.get("user") == {"name": "a", "roles": [1, 2]}
    assert cache.get_many(["a", "b", "temporary"]) == {"a": 11, "b": 2}
    assert cache.ttl("a") is None and 400 < cache.ttl("b") <= 500
    assert int(replica.info("stats")["keyspace_hits"]) >= 3
    cache.clear()
    wait_for_sync(primary, replica)
    assert cache.keys("*") == []


def test_an_expired_entry_is_a_miss_on_the_replica(site):
    cache, primary, replica = site
    cache.set("page", "old", 0.02)
    let_pass(primary, 20)
    wait_for_sync(primary, replica)
    assert cache.get("page") is None and "page" not in cache
    assert replica.info("keyspace")["db1"].startswith("keys=1,")
    assert cache.add("page", "new")
    wait_for_sync(primary, replica)
    assert cache.get("page") == "new"
