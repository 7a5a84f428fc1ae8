"""`serve`, as JSON and in a real browser."""

import json
import shutil
import tempfile
import threading
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import erbench
from erbench.api.serve import Server

RULES = {"columns": {"code": {"pattern": "[A-Z]+"}}, "business": {"cheap": {"check": "price < 10"}}}
MARKUP = "<script>document.title='run'</script><img src=x>"
FILE = f"code,price\nÉ,1\nAB,2\n{MARKUP},3\n=1+1,4\ncd,50\n".encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    with Server(RULES, port=0, most_mb=0.01) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
        yield server
        server.shutdown()


def post(server, body, query="", **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(f"{server.address}check{query}", body, headers)) as response:
            return response.status, json.load(response)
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
        {"error": "The file is over the limit of 0.01 MB. Use `erbench clean`."},
    )
    assert post(server, FILE, Origin="http://other.example")[0] == post(server, FILE, Host="other.example")[0] == 403


def test_in_a_browser(server, write, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        page = driver.chromium.launch(executable_path=chromium, args=flags, chromium_sandbox=False).new_page()
        page.goto(server.address)
        make = "text => { const d = new DataTransfer(); d.items.add(new File([text], '<b>.csv')); return d }"
        page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, FILE.decode())})
        playwright.expect(page.locator("#status")).to_have_text("<b>.csv: 5 rows, 1 clean, 4 rejected.", timeout=30_000)
        assert page.locator("#element td:nth-child(4)").all_inner_texts() == ["É", MARKUP, "=1+1", "cd"]
        assert page.locator("#business td").all_inner_texts() == ["5", "cheap", "price", "50", ""]
        assert (page.title(), page.locator("img").count()) == ("erbench: check a file", 0)
        with page.expect_download() as download:
            page.click("text=Download clean.csv")
        assert download.value.path().read_text() == "code,price\nAB,2\n"

        page.set_input_files("#file", write("large.csv", FILE * 1000))
        playwright.expect(page.locator("#status")).to_have_text("large.csv is over the limit of 0.01 MB.")

        erbench.clean(write("in.csv", FILE), RULES, out=tmp_path / "out")
        page.goto((tmp_path / "out/report.html").as_uri())
        assert {MARKUP, "=1+1"} <= set(page.locator("td code").all_inner_texts())
        assert (page.title(), page.locator("img").count()) == ("erbench clean: in", 0)
