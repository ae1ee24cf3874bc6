"""An HTTP server in front of an etcd member, which notes the calls and can spoil some."""

import contextlib
import threading
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Optional

from support import Etcd


class Gateway(ThreadingHTTPServer):
    def __init__(self, etcd: Etcd) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target_port = etcd.members[0].port
        self.calls: list[str] = []
        # The next transaction is carried out, and its connection closed without an answer.
        self.loses_an_answer = False
        # The watches that began before so many calls stay open, and pass nothing on.
        self.mutes_before = 0
        self.redirects_to: Optional[str] = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        etcd.cluster.at_close(self.server_close)
        etcd.cluster.at_close(self.shutdown)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Gateway

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        number = len(self.server.calls)
        self.server.calls.append(self.path.rpartition("/")[2])
        if self.server.redirects_to:
            self.send_response(307)
            self.send_header("Location", self.server.redirects_to + self.path)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        self.close_connection = True
        with contextlib.closing(HTTPConnection("127.0.0.1", self.server.target_port)) as etcd:
            with contextlib.suppress(OSError, HTTPException):
                self.pass_on(etcd, body, number)

    def pass_on(self, etcd: HTTPConnection, body: bytes, number: int) -> None:
        etcd.request("POST", self.path, body)
        response = etcd.getresponse()
        if self.path.endswith("txn") and self.server.loses_an_answer:
            self.server.loses_an_answer = False
            return
        self.send_response(response.status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while chunk := response.read1():
            if not self.path.endswith("watch") or number >= self.server.mutes_before:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
        self.close_connection = False

    def log_message(self, format: str, *args: Any) -> None:
        pass
