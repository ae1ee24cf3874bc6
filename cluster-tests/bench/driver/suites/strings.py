"""Reading and writing strings."""

from ..cluster import Stage
from ..load import Work
from ..measures import per_cpu_second, repeated, speed
from ..rows import PER_CPU_SECOND, Row

SET = Work("SET key:{key} {value} EX 3600")
GET = Work("GET key:{key}")
MIXED = Work(f"9*{GET.templates}; {SET.templates}")
MGET = Work("MGET" + " key:{key}" * 10, pipeline=8)
COUNTER = Work("INCR cnt:{key}; EXPIRE cnt:{key=} 3600", may_answer_zero=False)
SET_4K = SET.but(keys=100_000, value_size="4096", pipeline=8)

MILLION = Stage((SET,))
THREE_MILLION = Stage((SET.but(keys=3_000_000),))
TWENTY_MILLION = Stage((SET.but(keys=20_000_000),))
REPLICATED = Stage((SET,), replicas=1)
COUNTERS = Stage((Work("SET cnt:{key} 1 EX 3600"),))
PAGES = Stage((SET_4K,))

EXPERIMENTS = [
    speed("strings/get", "GET", MILLION, GET, 2.5, headline="GET"),
    speed("strings/set", "SET with a TTL", MILLION, SET, 4, headline="SET with a TTL"),
    repeated([Row("strings/set-primary", "The same with a replica: the primary", PER_CPU_SECOND, 3,
                  headline="SET with a replica attached"),
              Row("strings/set-replica", "The same: the replica", PER_CPU_SECOND, 3)],
             REPLICATED, lambda cluster, seconds: per_cpu_second(cluster, SET, seconds)),
    speed("strings/mixed", "9 GET to 1 SET", MILLION, MIXED, 2.5),
    speed("strings/unpipelined", "9 GET to 1 SET, unpipelined", MILLION, MIXED.but(pipeline=1),
          1.15, headline="GET and SET, unpipelined"),
    speed("strings/mget", "MGET of 10 keys, pipeline 8", MILLION, MGET, 2.5),
    speed("strings/counter", "INCR and EXPIRE", COUNTERS, COUNTER, 2.5),
    speed("strings/get-20m", "GET, 20 million keys", TWENTY_MILLION,
          TWENTY_MILLION.data[0].doing(GET.templates), 2.2),
    speed("strings/mixed-20m", "9 GET to 1 SET, 20 million keys", TWENTY_MILLION,
          TWENTY_MILLION.data[0].doing(MIXED.templates), 2.2),
    speed("strings/get-4k", "GET of 4 KB, 100,000 keys, pipeline 8", PAGES,
          SET_4K.doing(GET.templates), 1.25),
    speed("strings/set-4k", "SET of the same", PAGES, SET_4K, 1.25),
]
