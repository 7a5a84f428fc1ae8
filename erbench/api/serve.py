"""`serve`: validation on upload, as a page and as JSON. An upload is removed once its answer is made."""

import json
import re
import secrets
import socket
import tempfile
import threading
import time
from contextlib import suppress
from email.parser import BytesParser
from email.policy import HTTP
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import parse_qs, urlsplit

from erbench.api.clean import clean
from erbench.cleaning.loading import ChecksLike, load_checks
from erbench.cleaning.results.findings import render_page
from erbench.errors import InputError
from erbench.tables.outputs import read_frame

MOST_MB = 50
"""The default limit on an upload, in MB."""
LISTED = 1000
"""Anomalies of each level that an answer lists one by one. Its `anomalies.csv` has them all."""
_AT_ONCE = 2


class RefusalError(Exception):
    """A request that the server refuses. Its arguments are the HTTP status and a message for the user."""


class Server(ThreadingHTTPServer):
    """An HTTP server that checks uploaded files by `rules`: the page is at /, and the JSON endpoint at /check.

    Call `serve_forever` to run it. Closing it waits for running checks, so that their files are removed. An upload over
    `most_mb` MB is refused, and `staged` is as in `clean`.
    """

    daemon_threads = False

    def __init__(
        self,
        rules: ChecksLike,
        host: str = "127.0.0.1",
        port: int = 8000,
        most_mb: float = MOST_MB,
        staged: bool = False,
    ) -> None:
        for file in load_checks(rules).files:
            if not file.exists():
                raise InputError(f"{file}: there is no such file, and the rules name it.")
        self.rules, self.most_mb, self.is_staged, self.turns = rules, most_mb, staged, threading.Semaphore(_AT_ONCE)
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}, port {port} ({error.strerror}). Choose another --port."
            ) from None
        self.address = f"http://{host}:{self.server_port}/"

    def check(self, name: str, content: bytes, fix: bool) -> dict[str, Any]:
        """Clean one uploaded file in a temporary folder, and return the answer, ready to be sent as JSON.

        The answer has the counts, the first `LISTED` anomalies of each level, and the text of each CSV output. The
        ending of `name` decides the file's format. Bad input raises `RefusalError`.
        """
        name = re.sub(r"[^\w .-]", "_", PureWindowsPath(name).name)[-60:].strip(". ") or "upload.csv"
        with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
            file, out = Path(folder, "in", name), Path(folder, "out")
            file.parent.mkdir()
            file.write_bytes(content)
            try:
                found = clean(file, self.rules, out=out, staged=self.is_staged, fix=fix)
            except InputError as error:
                raise RefusalError(HTTPStatus.BAD_REQUEST, str(error).replace(str(file), name)) from None
            listed = read_frame(str(out / "anomalies.csv")).group_by("level", maintain_order=True).head(LISTED)
            counts = {name: getattr(found, name) for name in ("rows", "clean", "rejected", "fixes", "notes")}
            levels = {
                level: sum(one.anomalies for one in found.rules if one.level == level)
                for level in found.rows_with_anomalies
            }
            anomalies = [one | {"row": int(one["row"])} for one in listed.to_dicts()]
            for anomaly in anomalies:  # JSON needs no guard against formulas
                anomaly |= {
                    key: re.sub(r"^'(?=['\s]*[=+\-@])", "", text)
                    for key, text in anomaly.items()
                    if isinstance(text, str)
                }
            files = {path.name: path.read_bytes().decode() for path in sorted(out.glob("*.csv"))}
            return counts | {
                "levels": levels,
                "anomalies": sorted(anomalies, key=lambda one: one["row"]),
                "files": files,
            }


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        try:
            self._admit("/")
        except RefusalError as refusal:
            return self._refuse(refusal)
        nonce = secrets.token_urlsafe()
        page = render_page("upload.html.jinja", nonce=nonce, most_mb=self.server.most_mb)
        return self._send(HTTPStatus.OK, "text/html", page, f"; script-src 'nonce-{nonce}'; connect-src 'self'")

    def do_POST(self) -> None:
        query = {name: values[-1] for name, values in parse_qs(urlsplit(self.path).query).items()}
        try:
            self._admit("/check")
            with self.server.turns:
                name, content = self._upload(query.get("name", ""))
                answer = self.server.check(name, content, query.get("fix") in ("1", "true"))
        except RefusalError as refusal:
            return self._refuse(refusal)
        return self._send(HTTPStatus.OK, "application/json", json.dumps(answer))

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since a request's line holds the name of the user's file."""

    def _admit(self, path: str) -> None:
        """Another site's page may neither post here nor, under a name of its own for this address, read the answers."""
        host = self.headers.get("Host", "")
        is_private = ip_address(self.server.socket.getsockname()[0]).is_loopback
        if is_private and not re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", host):
            raise RefusalError(HTTPStatus.FORBIDDEN, f"Open {self.server.address} instead.")
        if self.headers.get("Origin", f"//{host}").partition("//")[2] != host:
            raise RefusalError(HTTPStatus.FORBIDDEN, "Pages of other sites may not send files here.")
        if urlsplit(self.path).path != path:
            raise RefusalError(HTTPStatus.NOT_FOUND, "Open / in a browser, or POST a file to /check.")

    def _upload(self, name: str) -> tuple[str, bytes]:
        """Return the uploaded file's name and content, from the bare body or from a multipart form."""
        if not re.fullmatch("[0-9]{1,18}", length := self.headers.get("Content-Length", "")):
            raise RefusalError(HTTPStatus.LENGTH_REQUIRED, "Send the file with a Content-Length.")
        if int(length) > self.server.most_mb * 1e6:
            raise RefusalError(
                HTTPStatus(413), f"The file is over the limit of {self.server.most_mb:g} MB. Use `erbench clean`."
            )
        if len(body := self.rfile.read(int(length))) < int(length):
            raise RefusalError(HTTPStatus.BAD_REQUEST, "The upload broke off. Send the file again.")
        if self.headers.get_content_type() != "multipart/form-data":
            return name, body
        form = BytesParser(policy=HTTP).parsebytes(
            f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body
        )
        for part in form.iter_parts():
            if part.get_filename() and isinstance(content := part.get_payload(decode=True), bytes):
                return name or str(part.get_filename()), content
        raise RefusalError(HTTPStatus.BAD_REQUEST, "The form has no file in it.")

    def _refuse(self, refusal: RefusalError) -> None:
        self._send(refusal.args[0], "application/json", json.dumps({"error": refusal.args[1]}))
        # A client that is still sending would see a broken connection and not the answer. Nothing of it is kept.
        self.connection.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + self.timeout
        with suppress(OSError):
            while time.monotonic() < deadline and self.connection.recv(1 << 20):
                pass

    def _send(self, status: int, kind: str, text: str, allowed: str = "") -> None:
        body = text.encode()
        self.send_response(status)
        headers = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Cache-Control": "no-store",
        }
        headers["Content-Security-Policy"] = (
            f"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'{allowed}"
        )
        for name, value in (headers | {"X-Content-Type-Options": "nosniff"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
