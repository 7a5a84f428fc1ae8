"""`serve --rules`: validation on upload, as a page and as JSON. An upload is removed once its answer is made."""

import json
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from email.parser import BytesParser
from email.policy import HTTP
from http import HTTPStatus
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import polars as pl

from erbench.api.clean import clean_by
from erbench.api.serve.local_server import JSON, MOST_MB, LocalServer, PostHandler, RefusalError
from erbench.cleaning.checks.compiler import RuleError, named_columns
from erbench.cleaning.format_sampling import Conventions
from erbench.cleaning.loading import ChecksLike, load_checks
from erbench.cleaning.refusals import CHOICES, SPLIT_IT, convention_options, is_encoding, sheets_of, worded
from erbench.cleaning.results.findings import Cleaning
from erbench.cleaning.results.workbooks import WORKBOOKS, as_workbook, read_listed
from erbench.core.templates import page_template
from erbench.errors import EmptyFileError, InputError, suggest
from erbench.tables import ReadOptions

LISTED = 1000
"""The most anomalies of one level or outcome, or fixes, that an answer lists one by one. Its files have them all."""
_AT_ONCE = 2
_HTML = "text/html; charset=utf-8"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Upload(NamedTuple):
    """An uploaded file, whose name's ending decides its format, and what its sender has chosen."""

    name: str
    content: bytes
    fix: bool = False
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None
    decimal: str | None = None


class CheckServer(LocalServer):
    """An HTTP server that checks uploaded files by `rules`: the page is at /, and the JSON endpoint at /check.

    Call `serve_forever` to run it. Closing it waits for running checks, so that their files are removed. An upload over
    `most_mb` MB is refused, and `staged` is as in `clean`.
    """

    def __init__(
        self,
        rules: ChecksLike,
        host: str = "127.0.0.1",
        port: int = 8000,
        most_mb: float = MOST_MB,
        staged: bool = False,
    ) -> None:
        for file in (loaded := load_checks(rules)).files:
            if not file.exists():
                raise InputError("there is no such file, and the rules name it.", path=file)
        self.rules, self.is_staged = rules, staged
        self.columns = named_columns(loaded.rules, loaded.label)
        super().__init__(_Handler, host, port, most_mb, _AT_ONCE)

    def check(self, upload: Upload) -> dict[str, Any]:
        """Clean one uploaded file in a temporary folder, and return the answer, ready to be sent as JSON.

        The answer has the counts, the first anomalies and fixes, and the text of each CSV output. Bad input raises
        `RefusalError`.
        """
        with self._cleaned(upload) as (file, cleaning):
            anomalies = read_listed(Path(cleaning.out, "anomalies.csv"))
            levels = {
                level: sum(rule.anomalies for rule in cleaning.rules if rule.level == level)
                for level in cleaning.rows_with_anomalies
            }
            names = "rows", "clean", "rejected", "fixes", "warnings", "key", "notes", "conventions"
            left = anomalies.filter(anomalies["outcome"] != "fixed")
            ambiguous = left.filter(level="element", rule="ambiguous")["value"].unique(maintain_order=True)
            return {name: getattr(cleaning, name) for name in names} | {
                "reading": cleaning.input.reading,
                "sheets": sheets_of(file),
                "options": convention_options(ambiguous.head(LISTED).to_list()),
                "levels": levels,
                "anomalies": _first_of_each(anomalies, "level"),
                "left": _first_of_each(left, "outcome"),
                "rejections": cleaning.left - cleaning.warnings,
                "changes": read_listed(Path(cleaning.out, "fixes.csv")).head(LISTED).to_dicts() if upload.fix else [],
                "files": {path.name: path.read_bytes().decode() for path in sorted(Path(cleaning.out).glob("*.csv"))},
            }

    def download(self, wanted: str, upload: Upload) -> bytes:
        """Clean one uploaded file as `check` does, and return the workbook `wanted`, such as rejected.xlsx.

        A workbook takes far longer to write than its rows to check, so none is made before it is asked for.
        """
        offered = [book for book in WORKBOOKS if upload.fix or book != "fixes.xlsx"]
        if wanted not in offered:
            raise RefusalError(f"There is no download {wanted!r}. Ask for {', '.join(offered)}.")
        with self._cleaned(upload) as (_, cleaning):
            try:
                return as_workbook(cleaning, wanted).read_bytes()
            except InputError as error:
                error.path, error.advice = wanted, "Download it as CSV."
                raise RefusalError(str(error)) from None

    @contextmanager
    def _cleaned(self, upload: Upload) -> Iterator[tuple[Path, Cleaning]]:
        """Yield the upload as a file, and its cleaning. Both are gone when the block ends."""
        for setting, offered in CHOICES.items():
            if (choice := getattr(upload, setting)) and not (
                choice in offered or (setting == "encoding" and is_encoding(choice))
            ):
                message = f"The {setting} {choice!r} is not offered. {suggest(choice, offered)}"
                raise RefusalError(message)
        name = PureWindowsPath(upload.name).name or "upload.csv"
        ending = re.sub(r"[^\w.]", "_", "".join(PureWindowsPath(name).suffixes[-2:]), flags=re.ASCII)[-20:]
        with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
            file, out = Path(folder, "in", f"upload{ending}"), Path(folder, "out")
            file.parent.mkdir()
            file.write_bytes(upload.content)
            try:
                rules = load_checks(self.rules)._replace(upload=Conventions(upload.date_order, upload.decimal))
                cleaning = clean_by(
                    file, rules, out, ReadOptions(upload.encoding, upload.sheet), self.is_staged, upload.fix
                )
                if not cleaning.rows:
                    raise EmptyFileError("there is only a header.", path=file)
            except InputError as error:
                if not isinstance(error, RuleError) and str(error.path) != str(file):
                    raise  # it lies in the rules, or in a file that they name
                message, more = worded(error, name, file, self.columns)
                raise RefusalError(message, **more) from None
            yield file, cleaning


def _first_of_each(anomalies: pl.DataFrame, column: str) -> list[dict[str, Any]]:
    return anomalies.filter(pl.int_range(pl.len()).over(column) < LISTED).to_dicts()


class _Handler(PostHandler):
    server: CheckServer
    endpoint, usage = "/check", "Open / in a browser, or POST a file to /check."
    our_fault = "The check failed for a reason on the server. Tell whoever runs this page, who can see the details."
    too_large = f"The file is too large: {{}}. {SPLIT_IT}"

    def do_GET(self) -> None:  # noqa: N802
        try:
            self._admit("/")
        except RefusalError as refusal:
            return self._refuse(refusal)
        nonce = secrets.token_urlsafe()
        page = page_template("erbench.cleaning.pages", "upload.html.jinja").render(
            nonce=nonce,
            most_mb=self.server.most_mb,
            encodings=CHOICES["encoding"],
            split_it=SPLIT_IT,
            columns=self.server.columns,
        )
        return self._send(HTTPStatus.OK, _HTML, page.encode(), f"; script-src 'nonce-{nonce}'; connect-src 'self'")

    def answer(self, query: dict[str, str], body: bytes) -> tuple[str, bytes]:
        name, content = self._upload(query.get("name", ""), body)
        choices = {setting: query.get(setting) for setting in ("sheet", *CHOICES)}
        upload = Upload(name, content, query.get("fix") in ("1", "true"), **choices)
        if wanted := query.get("download"):
            return _XLSX, self.server.download(wanted, upload)
        return JSON, json.dumps(self.server.check(upload)).encode()

    def _upload(self, name: str, body: bytes) -> tuple[str, bytes]:
        """Return the uploaded file's name and content, from the bare body or from a multipart form."""
        if self.headers.get_content_type() != "multipart/form-data":
            return name, body
        form = BytesParser(policy=HTTP).parsebytes(
            f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body
        )
        for part in form.iter_parts():
            if part.get_filename() and isinstance(content := part.get_payload(decode=True), bytes):
                return name or str(part.get_filename()), content
        raise RefusalError("The form has no file in it.")
