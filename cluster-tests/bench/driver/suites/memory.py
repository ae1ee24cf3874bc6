"""What a string key costs beyond its own bytes. The counts catch tables at different fills."""

from ..cluster import Stage
from ..measures import size
from .strings import MILLION, SET

KEY_BYTES = 20

EXPERIMENTS = [
    size("memory/32", "1 million keys, 32-byte values", MILLION, 3, payload=KEY_BYTES + 32,
         headline="Memory beyond key and value"),
    *(size(f"memory/{value}", f"{keys / 1e6:g} million keys, {value}-byte values",
           Stage((SET.but(keys=keys, value_size=str(value)),)), 3, payload=KEY_BYTES + value)
      for keys, value in ((1_100_000, 10), (1_900_000, 50), (1_500_000, 100))),
]
