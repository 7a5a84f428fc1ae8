"""`serve`, as JSON and in a real browser."""

import io
import json
import shutil
import subprocess
import tempfile
import threading
import zipfile
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

import openpyxl
import pytest

import erbench
from erbench.api.serve import Server

RULES = {
    "columns": {"code": {"pattern": "[A-Z]+"}},
    "business": {"cheap": {"check": "price < 10"}, "round": {"check": "price <> 7", "severity": "warn"}},
}
MARKUP = "<script>document.title='run'</script><img src=x>"
FILE = f"code,price\nÉ,1\nAB,2\n{MARKUP},3\n=1+1,4\ncd,50\n".encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    with Server(RULES, port=0, most_mb=0.1) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
        yield server
        server.shutdown()


def post(server, body, query="", **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(f"{server.address}check{query}", body, headers)) as response:
            return response.status, response.read() if "download=" in query else json.load(response)
    except HTTPError as error:
        return error.code, json.load(error)


def test_the_endpoint_answers_and_keeps_no_file(server, tmp_path):
    assert server.server_address[0] == "127.0.0.1"
    status, answer = post(server, FILE, "?name=../../up.csv")
    assert (status, answer["levels"], answer["files"]["clean.csv"]) == (
        200,
        {"element": 4, "business": 1, "industry": 0},
        "code,price\nAB,2\n",
    )
    assert [one["value"] for one in answer["anomalies"]] == ["É", MARKUP, "=1+1", "cd", "50"]
    form = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n' + FILE + b"\r\n--x--\r\n"
    assert post(server, form, **{"Content-Type": "multipart/form-data; boundary=x"}) == (status, answer)
    fault = "there is no column 'price', which the rules use. There are: 'code'."
    assert post(server, b"code\nA\n") == (
        400,
        {"error": f"rules: business.cheap: upload.csv: {fault}"},
    )
    assert list(tmp_path.rglob("*")) == [tmp_path / "scratch"]


def test_a_large_upload_and_another_sites_page_are_refused(server):
    assert post(server, b"x" * 5_000_000) == (
        413,
        {"error": "The file is over the limit of 0.1 MB. Use `erbench clean`."},
    )
    assert post(server, FILE, Origin="http://other.example")[0] == post(server, FILE, Host="other.example")[0] == 403


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def cells_of(content):
    return [list(row) for row in openpyxl.load_workbook(io.BytesIO(content)).active.values]


TWO_SHEETS = workbook(May=[["code", "price"], ["A", 1]], June=[["Prices"], [], ["code", "price"], ["B", 70]])
JAPANESE = "code,price\nあ、,1\n".encode("cp932")
PICTURES = {
    "scan.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 4,
    "photo.csv": b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(255, -1, -1)) * 4,
}


def test_with_fixes_the_answer_parts_what_was_changed_from_what_is_left(server):
    answer = post(server, b"code,price\nab,1\ncd,50\nEF,7\n", "?fix=1")[1]
    assert [(one["file_row"], one["old"], one["new"]) for one in answer["changes"]] == [
        (2, "ab", "AB"),
        (3, "cd", "CD"),
    ]
    assert [(one["row"], one["rule"], one["outcome"]) for one in answer["left"]] == [
        (2, "cheap", "rejected"),
        (3, "round", "warning"),
    ]
    assert [one["outcome"] for one in answer["anomalies"]] == ["fixed", "fixed", "rejected", "warning"]
    assert [answer[name] for name in ("rejected", "rejections", "warnings", "fixes", "key")] == [1, 1, 1, 2, ["code"]]


def test_what_is_left_is_listed_however_many_fixes_come_first(server):
    answer = post(server, b"code,price\n" + b"ab,1\n" * 1100 + b"A1,1\n", "?fix=1")[1]
    assert [one["file_row"] for one in answer["left"]] == [1102]
    assert len(answer["anomalies"]) == len(answer["changes"]) == 1000


def test_an_error_asks_for_a_choice_and_names_no_flag(server):
    status, answer = post(server, TWO_SHEETS, "?name=a.xlsx")
    assert (status, answer["choose"], answer["sheets"], "--" in answer["error"]) == (
        400,
        "sheet",
        ["May", "June"],
        False,
    )
    assert post(server, TWO_SHEETS, "?name=a.xlsx&sheet=June")[1]["anomalies"][0]["file_row"] == 4
    status, answer = post(server, JAPANESE, "?encoding=utf-8")
    assert (status, answer["choose"], "--" in answer["error"]) == (400, "encoding", False)
    assert post(server, JAPANESE, "?encoding=cp932")[1]["anomalies"][0]["value"] == "あ、"
    assert post(server, FILE, "?encoding=rot13")[0] == 400
    for name, content in PICTURES.items():
        status, answer = post(server, content, f"?name={name}")
        assert (status, answer["error"].startswith(f"{name} is not a table"), "choose" in answer) == (400, True, False)


def test_the_rejected_workbook_has_each_reason_beside_its_row(server, tmp_path):
    file = b"code,,price,reason,reason\nAB,,7,,\n\n=1+1,x,50,007,\nCD,,1,,\nEF,,10,,late\n"
    header, *rows = cells_of(post(server, file, "?download=rejected.xlsx")[1])
    assert header == ["code", None, "price", "reason", "reason", "file_row", "reason 2"]
    both = "code must fit the pattern [A-Z]+, but is “=1+1”. price must be less than 10, but is 50."
    assert rows == [
        ["=1+1", "x", "50", "007", None, "4", both],
        ["EF", None, "10", None, "late", "6", "price must be less than 10, but is 10."],
    ]
    assert cells_of(post(server, file, "?download=anomalies.xlsx")[1])[2][4] == "=1+1"
    assert len(cells_of(post(server, b"code,price\nA,1\n", "?download=rejected.xlsx")[1])) == 1
    assert {post(server, file, f"?download={name}")[0] for name in ("fixes.xlsx", "../in/upload.csv")} == {400}
    status, answer = post(server, b"code,price\n" + b"x" * 40_000 + b",1\n", "?download=rejected.xlsx")
    assert (status, answer["error"][:22], answer["error"][-20:]) == (
        400,
        "rejected.xlsx: row 2, ",
        " Download it as CSV.",
    )
    assert list(tmp_path.rglob("*")) == [tmp_path / "scratch"]


@pytest.fixture
def page(browser, server):
    """The upload page, on which no script may fail."""
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(server.address)
    yield page
    page.close()
    assert errors == []


def wait_for(page, status):
    from playwright.sync_api import expect

    expect(page.locator("#status")).to_contain_text(status)


def upload(page, name, content, status):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})
    wait_for(page, status)


def downloaded(page, name):
    with page.expect_download() as download:
        page.click(f"text=Download {name}")
    assert download.value.suggested_filename == name
    return download.value.path().read_bytes()


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def test_a_dropped_file_is_listed_as_text_and_downloaded(page, write, tmp_path):
    make = "text => { const d = new DataTransfer(); d.items.add(new File([text], '<b>.csv')); return d }"
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, FILE.decode())})
    wait_for(page, "<b>.csv: 5 rows, 1 clean, 4 rejected.")
    assert texts(page, "#rejected [data-name=Row]") == ["2", "4", "5", "6"]
    assert texts(page, "#rejected [data-name=code]") == ["É", MARKUP, "=1+1", "cd"]
    assert texts(page, "#rejected .problem")[-1] == "price must be less than 10, but is 50."
    assert (page.title(), page.locator("img").count()) == ("erbench: check a file", 0)
    assert texts(page, "#downloads a")[0] == "Download rejected.xlsx"
    assert [row[0] for row in cells_of(downloaded(page, "rejected.xlsx"))] == ["code", "É", MARKUP, "=1+1", "cd"]
    assert downloaded(page, "clean.csv") == b"code,price\nAB,2\n"
    upload(page, "large.csv", FILE * 10_000, "large.csv is over the limit of 0.1 MB.")
    assert texts(page, "#result") == [""]

    erbench.clean(write("in.csv", FILE), RULES, out=tmp_path / "out")
    page.goto((tmp_path / "out/report.html").as_uri())
    assert f"Row 4 ({MARKUP}): code must fit the pattern [A-Z]+, but is “{MARKUP}”." in texts(page, ".wide div")
    assert (page.title(), page.locator("img").count()) == ("erbench clean: in", 0)


def test_rejections_warnings_and_changes_stand_apart(page, write, tmp_path):
    file = b"code,price\nab,1\nCD,50\nEF,7\n"
    upload(page, "a.csv", file, "3 rows, 1 clean, 2 rejected, 1 warning.")
    page.check("#fix")
    wait_for(page, "3 rows, 2 clean, 1 rejected, 1 warning, 1 cell fixed.")
    rows = [texts(page, f"#{section} [data-name=Row]") for section in ("rejected", "warnings", "changed")]
    assert (rows, texts(page, "del, ins")) == ([["3"], ["4"], ["2"]], ["ab", "AB"])
    assert texts(page, ".tag") == ["Rejected", "Warning", "Fixed"]
    assert cells_of(downloaded(page, "clean.xlsx")) == [["code", "price"], ["AB", "1"], ["EF", "7"]]

    erbench.clean(write("in.csv", file), RULES, out=tmp_path / "out", fix=True)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert texts(page, ".tag") == ["Rejected", "Warning", "Fixed"]
    assert (texts(page, "#element .wide div"), texts(page, "#changed .wide div")) == ([], ["Row 2 (ab): ab → AB"])


def test_the_page_offers_the_choice_that_an_error_asks_for(page):
    upload(page, "a.xlsx", TWO_SHEETS, "Choose the sheet.")
    page.select_option("#sheet", "June")
    wait_for(page, "1 row, 0 clean, 1 rejected.")
    assert cells_of(downloaded(page, "rejected.xlsx"))[1][:3] == ["B", "70", "4"]
    upload(page, "b.csv", JAPANESE, "Choose the encoding.")
    assert page.is_hidden("#sheet")
    page.select_option("#encoding", label="Japanese (Shift JIS)")
    wait_for(page, "1 rejected")
    assert texts(page, "[data-name=code]") == ["あ、"]
    upload(page, "scan.png", PICTURES["scan.png"], "scan.png is not a table")
    assert page.is_hidden("#encoding")


def test_nothing_is_wider_than_the_screen(page, write, tmp_path):
    def overflows():
        for width in (390, 910, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            yield page.evaluate("document.documentElement.scrollWidth") - width

    file = f"{'id' * 100},code,price\n{'9' * 3000},{'w' * 3000},7\n8,{'W1' * 1500},{'1' * 14}\n".encode()
    page.check("#fix")
    upload(page, f"{'n' * 200}.csv", file, "1 cell fixed")
    assert list(overflows()) == [0, 0, 0]
    erbench.clean(write(f"{'n' * 200}.csv", file), RULES, out=tmp_path / "out", fix=True)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert list(overflows()) == [0, 0, 0]


@pytest.mark.slow
def test_a_download_holds_only_text_for_libreoffice(page, tmp_path):
    if not (soffice := shutil.which("soffice")):
        pytest.skip("needs LibreOffice's soffice on PATH")
    cells = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "007", "1E5", "2020-01-02", "true", "#N/A", "12345678901234567890"]
    upload(page, "a.csv", "".join(["code,price\n", *(f"{cell},50\n" for cell in cells)]).encode(), "10 rejected")
    (tmp_path / "rejected.xlsx").write_bytes(downloaded(page, "rejected.xlsx"))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    words = [soffice, profile, "--headless", "--convert-to", "ods", "rejected.xlsx"]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True, timeout=200)
    with zipfile.ZipFile(tmp_path / "rejected.ods") as archive:
        content = ElementTree.fromstring(archive.read("content.xml"))
    rows = [[cell for cell in row if len(cell)] for row in content.iterfind(".//{*}table-row")]
    facts = {(name.partition("}")[2], value) for row in rows for cell in row for name, value in cell.items()}
    assert {fact for fact in facts if fact[0] in ("value-type", "formula")} == {("value-type", "string")}
    assert ["".join(row[0].itertext()) for row in rows if row] == ["code", *cells]
