"""Two network namespaces with a cable between them. They need root, and end with their users."""

import contextlib
import ctypes
import os
from typing import Iterator

from support import output_of

from .settings import Failure

NEAR, FAR = "198.18.0.1", "198.18.0.2"
CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(status: int) -> None:
    if status != 0:
        raise Failure(f"network namespaces need root: {os.strerror(ctypes.get_errno())}")


def _ip(words: str) -> None:
    output_of("ip", *words.split())


class Network:
    """Moves the calling thread to the near side for good. Its processes and sockets start there."""

    def __init__(self) -> None:
        self._far, self._near = self._enter_new(), self._enter_new()
        _ip(f"link add cable up type veth peer cable netns /proc/{os.getpid()}/fd/{self._far}")
        _ip(f"address add {NEAR}/24 dev cable")
        with self.far():
            _ip(f"address add {FAR}/24 dev cable")
            _ip("link set cable up")

    @staticmethod
    def _enter_new() -> int:
        _check(_libc.unshare(CLONE_NEWNET))
        _ip("link set lo up")
        return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    def close(self) -> None:
        os.close(self._far)
        os.close(self._near)

    @contextlib.contextmanager
    def far(self) -> Iterator[None]:
        _check(_libc.setns(self._far, CLONE_NEWNET))
        try:
            yield
        finally:
            _check(_libc.setns(self._near, CLONE_NEWNET))

    def cut(self) -> None:
        """Packets vanish, and neither side is told."""
        _ip(f"neighbour replace {FAR} dev cable lladdr 02:00:00:00:00:01")
        with self.far():
            _ip(f"neighbour replace {NEAR} dev cable lladdr 02:00:00:00:00:02")
