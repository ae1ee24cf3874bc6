"""with_redis_py.py PORT: as clients.js, for redis-py."""

import itertools
import json
import select
import sys
from importlib import import_module

from redis.exceptions import RedisClusterException, RedisError

# By name, because Debian's type stubs describe an older redis-py than this runs on.
cluster = import_module("redis.cluster")
client = cluster.RedisCluster("127.0.0.1", int(sys.argv[1]),
                              load_balancing_strategy=cluster.LoadBalancingStrategy.ROUND_ROBIN)
acknowledged = dict.fromkeys((f"key:{index}" for index in range(30)), 0)
errors = set()
for number in itertools.count(1):
    is_asked = select.select([sys.stdin], [], [], 0.005)[0]
    try:
        for key in acknowledged:
            assert int(client.get(key) or 0) >= acknowledged[key], f"{key} has gone back"
            client.set(key, number)
            acknowledged[key] = number
        assert client.mget_nonatomic(list(acknowledged)) == [b"%d" % number] * len(acknowledged)
    except (RedisError, RedisClusterException) as error:
        errors.add(repr(error))
        continue
    if is_asked:
        if not sys.stdin.readline():
            break
        print(json.dumps(sorted(errors)), flush=True)
        errors.clear()
