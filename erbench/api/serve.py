"""`serve`: validation on upload, as a page and as JSON. An upload is removed once its answer is made."""

import json
import re
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.parser import BytesParser
from email.policy import HTTP
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import parse_qs, urlsplit

import polars as pl

from erbench.api.clean import clean
from erbench.cleaning.loading import ChecksLike, load_checks
from erbench.cleaning.reading_choices import ENCODINGS, advice, sheets_of, without_flags
from erbench.cleaning.results.findings import Cleaning, render_page
from erbench.cleaning.results.workbooks import WORKBOOKS, as_workbook, read_listed
from erbench.errors import InputError, suggest

MOST_MB = 50
"""The default limit on an upload, in MB."""
LISTED = 1000
"""The most anomalies of one level or outcome, or fixes, that an answer lists one by one. Its files have them all."""
_AT_ONCE = 2
_HTML, _JSON = "text/html; charset=utf-8", "application/json; charset=utf-8"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class RefusalError(Exception):
    """A request that the server refuses. Its `answer` has a message for the user as `error`, and any `more`."""

    def __init__(self, status: HTTPStatus, message: str, **more: object) -> None:
        super().__init__(status, message)
        self.status, self.answer = status, {"error": message, **more}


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

    def check(
        self, name: str, content: bytes, fix: bool, encoding: str | None = None, sheet: str | None = None
    ) -> dict[str, Any]:
        """Clean one uploaded file in a temporary folder, and return the answer, ready to be sent as JSON.

        The answer has the counts, the first anomalies and fixes, and the text of each CSV output. The ending of `name`
        decides the file's format. Bad input raises `RefusalError`.
        """
        with self._cleaned(name, content, fix, encoding, sheet) as (file, found):
            anomalies = read_listed(found.out / "anomalies.csv")
            levels = {
                level: sum(one.anomalies for one in found.rules if one.level == level)
                for level in found.rows_with_anomalies
            }
            answer = {name: getattr(found, name) for name in ("rows", "clean", "rejected", "fixes", "warnings", "key")}
            left = anomalies.filter(anomalies["outcome"] != "fixed")
            return answer | {
                "notes": list(map(without_flags, found.notes)),
                "reading": without_flags(found.input.reading),
                "sheets": sheets_of(file),
                "levels": levels,
                "anomalies": _first_of_each(anomalies, "level"),
                "left": _first_of_each(left, "outcome"),
                "rejections": found.left - found.warnings,
                "changes": read_listed(found.out / "fixes.csv").head(LISTED).to_dicts() if fix else [],
                "files": {path.name: path.read_bytes().decode() for path in sorted(found.out.glob("*.csv"))},
            }

    def download(
        self, wanted: str, name: str, content: bytes, fix: bool, encoding: str | None = None, sheet: str | None = None
    ) -> bytes:
        """Clean one uploaded file as `check` does, and return the workbook `wanted`, such as rejected.xlsx.

        A workbook takes far longer to write than its rows to check, so none is made before it is asked for.
        """
        offered = [one for one in WORKBOOKS if fix or one != "fixes.xlsx"]
        if wanted not in offered:
            raise RefusalError(
                HTTPStatus.BAD_REQUEST, f"There is no download {wanted!r}. Ask for {', '.join(offered)}."
            )
        with self._cleaned(name, content, fix, encoding, sheet) as (_, found):
            try:
                return as_workbook(found.out, wanted).read_bytes()
            except InputError as error:
                cause = str(error).replace(str(found.out / wanted), wanted).partition(". Write ")[0]
                raise RefusalError(HTTPStatus.BAD_REQUEST, f"{cause}. Download it as CSV.") from None

    @contextmanager
    def _cleaned(
        self, name: str, content: bytes, fix: bool, encoding: str | None, sheet: str | None
    ) -> Iterator[tuple[Path, Cleaning]]:
        """Yield the upload as a file, and its cleaning. Both are gone when the block ends."""
        if encoding and encoding not in ENCODINGS:
            message = f"The encoding {encoding!r} is not offered. {suggest(encoding, ENCODINGS)}"
            raise RefusalError(HTTPStatus.BAD_REQUEST, message)
        name = re.sub(r"[^\w .-]", "_", PureWindowsPath(name).name)[-60:].strip(". ") or "upload.csv"
        with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
            file, out = Path(folder, "in", name), Path(folder, "out")
            file.parent.mkdir()
            file.write_bytes(content)
            try:
                found = clean(file, self.rules, out=out, staged=self.is_staged, fix=fix, encoding=encoding, sheet=sheet)
            except InputError as error:
                message, choices = advice(str(error).replace(str(file), name), file)
                raise RefusalError(HTTPStatus.BAD_REQUEST, message, **choices) from None
            yield file, found


def _first_of_each(anomalies: pl.DataFrame, column: str) -> list[dict[str, Any]]:
    return anomalies.filter(pl.int_range(pl.len()).over(column) < LISTED).to_dicts()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        try:
            self._admit("/")
        except RefusalError as refusal:
            return self._refuse(refusal)
        nonce = secrets.token_urlsafe()
        page = render_page("upload.html.jinja", nonce=nonce, most_mb=self.server.most_mb, encodings=ENCODINGS)
        return self._send(HTTPStatus.OK, _HTML, page.encode(), f"; script-src 'nonce-{nonce}'; connect-src 'self'")

    def do_POST(self) -> None:
        query = {name: values[-1] for name, values in parse_qs(urlsplit(self.path).query).items()}
        try:
            self._admit("/check")
            with self.server.turns:
                name, content = self._upload(query.get("name", ""))
                upload = name, content, query.get("fix") in ("1", "true"), query.get("encoding"), query.get("sheet")
                if wanted := query.get("download"):
                    kind, body = _XLSX, self.server.download(wanted, *upload)
                else:
                    kind, body = _JSON, json.dumps(self.server.check(*upload)).encode()
        except RefusalError as refusal:
            return self._refuse(refusal)
        return self._send(HTTPStatus.OK, kind, body)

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
        self._send(refusal.status, _JSON, json.dumps(refusal.answer).encode())
        # A client that is still sending would see a broken connection and not the answer. Nothing of it is kept.
        self.connection.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + self.timeout
        with suppress(OSError):
            while time.monotonic() < deadline and self.connection.recv(1 << 20):
                pass

    def _send(self, status: int, kind: str, body: bytes, allowed: str = "") -> None:
        self.send_response(status)
        headers = {
            "Content-Type": kind,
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
