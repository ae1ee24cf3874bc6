"""A RESP2 and RESP3 connection whose replies keep their types.

    simple string  str         bulk string  bytes      integer  int      boolean  bool
    error          Error       verbatim     Verbatim   double   Double   map      dict
    array          list        set          Set        push     Push
    null           None        RESP2's null array      NULL_ARRAY

A map that repeats a key, as XREAD's may, becomes a tuple of pairs.
"""

import enum
import socket
import ssl
from dataclasses import dataclass
from typing import Any, Iterable, Optional, Sequence, Union

from .waiting import PATIENCE_S

Argument = Union[bytes, str, int, float]
Command = Sequence[Argument]


@dataclass(frozen=True)
class Error:
    text: str

    @property
    def code(self) -> str:
        return self.text.split(" ", 1)[0]


@dataclass(frozen=True)
class Double:
    text: str

    def __float__(self) -> float:
        return float(self.text)


class Verbatim(bytes):
    """The text, without its format prefix."""


class Set(list[Any]):
    pass


class Push(list[Any]):
    pass


class Null(enum.Enum):
    ARRAY = "*-1"


NULL_ARRAY = Null.ARRAY


class ReplyError(Exception):
    pass


def to_bytes(argument: Argument) -> bytes:
    return argument if isinstance(argument, bytes) else str(argument).encode()


def encode(*command: Argument) -> bytes:
    parts = [b"$%d\r\n%b\r\n" % (len(part), part) for part in map(to_bytes, command)]
    return b"*%d\r\n%b" % (len(parts), b"".join(parts))


def as_dict(reply: Any) -> dict[bytes, Any]:
    """A map reply of either protocol."""
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))


class Connection:
    def __init__(self, address: Union[int, str, socket.socket], protocol: int = 2,
                 tls: Optional[ssl.SSLContext] = None) -> None:
        """`address` is a loopback port, the path of a Unix socket, or a connected socket."""
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address), PATIENCE_S)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            try:
                self.socket.connect(address)
            except OSError:
                self.socket.close()
                raise
        else:
            self.socket = address
        self.socket.settimeout(PATIENCE_S)
        if tls is not None:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.protocol = protocol
        self._input = b""
        self._position = 0
        if protocol != 2:
            self.call("HELLO", protocol)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def call(self, *command: Argument) -> Any:
        """The reply; an error raises ReplyError."""
        reply = self.attempt(*command)
        if isinstance(reply, Error):
            raise ReplyError(reply.text)
        return reply

    def attempt(self, *command: Argument) -> Any:
        """The reply, which may be an Error."""
        self.send(*command)
        return self.read()

    def pipeline(self, commands: Iterable[Command]) -> list[Any]:
        """The replies, which may be Errors."""
        requests = [encode(*command) for command in commands]
        replies = []
        # In slices, because a server may stop reading while its replies are not taken.
        for start in range(0, len(requests), 1000):
            batch = requests[start:start + 1000]
            self.socket.sendall(b"".join(batch))
            replies += [self.read() for _ in batch]
        return replies

    def send(self, *command: Argument) -> None:
        self.socket.sendall(encode(*command))

    def info(self, *sections: str) -> dict[str, str]:
        lines = self.call("INFO", *sections).decode().split("\r\n")
        return dict(line.split(":", 1) for line in lines if line and not line.startswith("#"))

    def now_ms(self) -> int:
        seconds, microseconds = self.call("TIME")
        return int(seconds) * 1000 + int(microseconds) // 1000

    def read_until_closed(self) -> bytes:
        """All that is still to come. Times out unless the server closes the connection."""
        rest = [self._input[self._position:]]
        try:
            while chunk := self.socket.recv(1 << 20):
                rest.append(chunk)
        except ConnectionResetError:
            pass
        return b"".join(rest)

    def read(self) -> Any:
        """The next reply or push. Raises ConnectionError if the server has closed."""
        while (end := self._input.find(b"\r\n", self._position)) < 0:
            self._receive(len(self._input) - self._position + 1)
        kind, line = chr(self._input[self._position]), self._input[self._position + 1:end]
        self._position = end + 2
        if kind == "$":
            return None if line == b"-1" else self._read_bytes(int(line))
        if kind == ":":
            return int(line)
        if kind == "*":
            return NULL_ARRAY if line == b"-1" else [self.read() for _ in range(int(line))]
        if kind == "+":
            return line.decode("latin-1")
        if kind == "-":
            return Error(line.decode("latin-1"))
        return self._read_resp3(kind, line)

    def _read_resp3(self, kind: str, line: bytes) -> Any:
        if kind == "_":
            return None
        if kind == ",":
            return Double(line.decode())
        if kind == "#":
            return {b"t": True, b"f": False}[line]
        if kind == "(":
            return int(line)
        if kind == "=":
            return Verbatim(self._read_bytes(int(line))[len("txt:"):])
        if kind == "~":
            return Set(self.read() for _ in range(int(line)))
        if kind == ">":
            return Push(self.read() for _ in range(int(line)))
        assert kind == "%", f"not a RESP reply: {kind}{line!r}"
        pairs = [(self.read(), self.read()) for _ in range(int(line))]
        mapping = dict(pairs)
        return mapping if len(mapping) == len(pairs) else tuple(pairs)

    def _read_bytes(self, length: int) -> bytes:
        if len(self._input) - self._position < length + 2:
            self._receive(length + 2)
        start, end = self._position, self._position + length
        assert self._input[end:end + 2] == b"\r\n", "a string is longer than it declares"
        self._position = end + 2
        return self._input[start:end]

    def _receive(self, wanted: int) -> None:
        """Reads until `wanted` bytes are unparsed."""
        chunks = [self._input[self._position:]]
        held = len(chunks[0])
        while held < wanted:
            chunk = self.socket.recv(1 << 16)
            if not chunk:
                raise ConnectionError("the server closed the connection")
            chunks.append(chunk)
            held += len(chunk)
        self._input, self._position = b"".join(chunks), 0
