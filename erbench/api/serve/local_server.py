"""What both servers do with a request before and after its work: who may ask, how much, and how a refusal is sent."""

import json
import re
import socket
import threading
import time
import traceback
from abc import ABC, abstractmethod
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from typing import Any, ClassVar
from urllib.parse import parse_qs, urlsplit

from erbench.errors import InputError

MOST_MB = 50
"""The default limit on a request's body, in MB."""
JSON = "application/json; charset=utf-8"


class RefusalError(Exception):
    """A request that the server refuses. Its `answer` has a message for the user as `error`, and any `more`."""

    def __init__(self, message: str, status: int = HTTPStatus.BAD_REQUEST, **more: Any) -> None:
        super().__init__(message)
        self.status, self.answer = status, {"error": message, **more}


class LocalServer(ThreadingHTTPServer):
    """An HTTP server with no login, which works on `at_once` requests at a time. Closing it waits for those."""

    daemon_threads = False
    request_queue_size = socket.SOMAXCONN  # with the default of 5, a burst of clients has its connections dropped

    def __init__(self, handler: type["PostHandler"], host: str, port: int, most_mb: float, at_once: int) -> None:
        self.most_mb, self.turns = most_mb, threading.Semaphore(at_once)
        try:
            super().__init__((host, port), handler)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}, port {port} ({error.strerror}). Choose another --port."
            ) from None
        self.address = f"http://{host}:{self.server_port}/"


class PostHandler(BaseHTTPRequestHandler, ABC):
    """Answers a POST to its `endpoint`, and refuses any other with its `usage`."""

    server: LocalServer
    timeout = 10
    endpoint: ClassVar[str]
    usage: ClassVar[str]
    our_fault: ClassVar[str]
    too_large: ClassVar[str]
    """The message for a body that is too large, with `{}` for the cause."""

    @abstractmethod
    def answer(self, query: dict[str, str], body: bytes) -> tuple[str, bytes]:
        """Return the content type and the content of the answer, or raise `RefusalError`."""

    def do_POST(self) -> None:
        """Admit a request, and send its answer or its refusal."""
        query = {name: values[-1] for name, values in parse_qs(urlsplit(self.path).query).items()}
        try:
            self._admit(self.endpoint)
            with self.server.turns:
                kind, body = self.answer(query, self._body())
        except RefusalError as refusal:
            return self._refuse(refusal)
        except (TimeoutError, ConnectionError):  # the sender has gone
            return None
        except MemoryError:
            return self._refuse(RefusalError(self.too_large.format("the server lacks the memory"), HTTPStatus(413)))
        except Exception:  # such as a fault in the rules, of which only the server's owner is to see the details
            traceback.print_exc()
            return self._refuse(RefusalError(self.our_fault, HTTPStatus.INTERNAL_SERVER_ERROR))
        return self._send(HTTPStatus.OK, kind, body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since a request's line holds the name of the user's file."""

    def _admit(self, path: str) -> None:
        """Another site's page may neither post here nor, under a name of its own for this address, read the answers."""
        host = self.headers.get("Host", "")
        is_private = ip_address(self.server.socket.getsockname()[0]).is_loopback
        if is_private and not re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", host):
            raise RefusalError(f"Open {self.server.address} instead.", HTTPStatus.FORBIDDEN)
        if self.headers.get("Origin", f"//{host}").partition("//")[2] != host:
            raise RefusalError("Pages of other sites may not send files here.", HTTPStatus.FORBIDDEN)
        if urlsplit(self.path).path != path:
            raise RefusalError(self.usage, HTTPStatus.NOT_FOUND)

    def _body(self) -> bytes:
        if not re.fullmatch("[0-9]{1,18}", length := self.headers.get("Content-Length", "")):
            raise RefusalError("Send the file with a Content-Length.", HTTPStatus.LENGTH_REQUIRED)
        if int(length) > self.server.most_mb * 1e6:
            cause = f"it is over the limit of {self.server.most_mb:g} MB"
            raise RefusalError(self.too_large.format(cause), HTTPStatus(413))
        if len(body := self.rfile.read(int(length))) < int(length):
            raise RefusalError("The upload broke off. Send the file again.")
        return body

    def _refuse(self, refusal: RefusalError) -> None:
        self._send(refusal.status, JSON, json.dumps(refusal.answer).encode())
        # A client that is still sending would see a broken connection and not the answer. Nothing of it is kept.
        self.connection.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + self.timeout
        with suppress(OSError):
            while time.monotonic() < deadline and self.connection.recv(1 << 20):
                pass

    def _send(self, status: int, kind: str, body: bytes, allowed: str = "") -> None:
        self.send_response(status)
        policy = f"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'{allowed}"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", policy)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)
