"""A TCP relay inside the test process, to put between a replica and its primary."""

import contextlib
import math
import re
import socket
import threading

CHUNK_BYTES = 16384
DOWN, UP = True, False
SYNC_REQUEST = re.compile(rb"\r\n(LAPSE\.SYNC|PSYNC)\r\n", re.IGNORECASE)


class Relay:
    """Forwards its own port to the target's. "Down" is from the target to whoever connected."""

    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.bytes_down = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._changed = threading.Condition()
        self._sockets: set[socket.socket] = set()
        self._refusing = False
        self._stalled = False
        self._allowance = {DOWN: math.inf, UP: math.inf}
        self._lag_s = 0.0
        self._replicas: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self) -> None:
        """Closes the present connections; new ones get through."""
        with self._changed:
            for end in self._sockets:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            self._sockets.clear()
            self._changed.notify_all()

    def cut(self) -> None:
        """Closes the present connections, and new ones until `heal`."""
        with self._changed:
            self._refusing = True
            self.drop()

    def stall(self) -> None:
        """Silently holds back both directions until `heal`."""
        with self._changed:
            self._stalled = True

    def lag(self, seconds: float) -> None:
        """Delays each chunk that goes down to a replica, until `heal`. Clients feel nothing."""
        self._lag_s = seconds

    def allow(self, byte_count: int, *, down: bool = DOWN) -> None:
        """Lets so many more bytes down, or up, then holds the rest until `allow` or `heal`."""
        with self._changed:
            self._refusing = self._stalled = False
            self._allowance[down] = byte_count
            self._changed.notify_all()

    @property
    def allowance_is_spent(self) -> bool:
        return 0 in self._allowance.values()

    def heal(self) -> None:
        with self._changed:
            self._refusing = self._stalled = False
            self._allowance = {DOWN: math.inf, UP: math.inf}
            self._lag_s = 0.0
            self._changed.notify_all()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near: socket.socket) -> None:
        with near, socket.socket() as far:
            # A small window makes the target feel a held link soon.
            far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, CHUNK_BYTES * 4)
            with self._changed:
                if self._refusing or far.connect_ex(("127.0.0.1", self.target_port)) != 0:
                    return
                for end in near, far:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(end)
            upward = threading.Thread(target=self._pump, args=(near, far, UP), daemon=True)
            upward.start()
            self._pump(far, near, DOWN)
            upward.join()

    def _pump(self, source: socket.socket, sink: socket.socket, down: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(CHUNK_BYTES):
                if not down and SYNC_REQUEST.search(data):
                    self._replicas.add(source)
                if self._lag_s and sink in self._replicas:
                    self._wait_out_lag(source)
                while data:
                    count = self._wait_for_passage(source, len(data), down)
                    sink.sendall(data[:count])
                    data = data[count:]
        with self._changed:
            for end in source, sink:
                self._sockets.discard(end)
                self._replicas.discard(end)
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            self._changed.notify_all()

    def _wait_out_lag(self, source: socket.socket) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lag_s or source not in self._sockets,
                                   self._lag_s)

    def _wait_for_passage(self, source: socket.socket, count: int, down: bool) -> int:
        with self._changed:
            while source in self._sockets and (self._stalled or self._allowance[down] == 0):
                self._changed.wait()
            if source not in self._sockets:
                raise ConnectionAbortedError
            count = int(min(count, self._allowance[down]))
            self._allowance[down] -= count
            if down:
                self.bytes_down += count
            return count
