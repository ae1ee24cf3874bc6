"""An application that finds its primary through redis-py's Sentinel client."""

import threading
import time
from typing import Any, Iterable, Optional

from redis import RedisError
from redis.sentinel import Sentinel

from support import ELECTION_PATIENCE_S, wait_for


class Writer(threading.Thread):
    """Adds numbers to a set, and remembers which of them were acknowledged."""

    def __init__(self, ports: Iterable[int], service: str = "mymaster",
                 passwords: tuple[Optional[str], Optional[str]] = (None, None), **tls: Any) -> None:
        """The passwords are the nodes' and the Sentinels'."""
        super().__init__(daemon=True)
        self.sentinel = Sentinel([("127.0.0.1", port) for port in ports], socket_timeout=5,
                                 sentinel_kwargs={"password": passwords[1], **tls},
                                 password=passwords[0], **tls)
        self._primary = self.sentinel.master_for(service)
        self._acknowledged: list[int] = []
        self._stopping = False
        self.start()
        self.await_progress()

    def run(self) -> None:
        number = 0
        while not self._stopping:
            number += 1
            try:
                self._primary.sadd("written", number)
                self._acknowledged.append(number)
            except RedisError:
                time.sleep(0.05)
            time.sleep(0.005)

    def await_progress(self) -> None:
        goal = len(self._acknowledged) + 20
        wait_for(lambda: len(self._acknowledged) >= goal, "writes to be acknowledged",
                 ELECTION_PATIENCE_S)

    def stop(self) -> None:
        self._stopping = True
        self.join()

    def missing_from(self, members: Iterable[bytes]) -> set[int]:
        return set(self._acknowledged) - set(map(int, members))
