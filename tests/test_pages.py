import json
import shutil
import socket
import subprocess
import sys
import time

import pytest
from conftest import write_discs
from playwright.sync_api import expect, sync_playwright
from test_weights import FORMAT_1

from crdcgan.cli import main

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
MARKUP = "<img src=x onerror=document.title='ran'>"
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.route(lambda url: url.startswith("http") and "//127.0.0.1" not in url, lambda route: route.abort())
        yield page
        browser.close()


@pytest.fixture
def demo_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", "crdcgan", "demo", "--port", str(port)]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_the_demo_draws_explains_and_edits(page, demo_address, pipe, tmp_path):
    shown = page.locator("img[src*='gradio_api/file']:visible")
    page.goto(demo_address)
    page.get_by_role("button", name="Draw pictures").click()
    expect(shown).to_have_count(5)
    page.screenshot(path=tmp_path / "draw.png")
    page.get_by_label("Prompt", exact=True).fill(f"a red bird {MARKUP}")
    page.get_by_role("button", name="Draw pictures").click()
    expect(page.get_by_text("never learned").first).to_be_visible()

    page.get_by_role("tab", name="Attention").click()
    page.get_by_role("button", name="Show the words").click()
    expect(shown).to_have_count(1)
    page.screenshot(path=tmp_path / "attention.png")

    pipe("a brown bird", 1, seed=0)[0].save(tmp_path / "photo.jpg")
    page.get_by_role("tab", name="Edit").click()
    page.locator("input[type=file]").last.set_input_files(tmp_path / "photo.jpg")
    expect(shown).to_have_count(1)
    page.get_by_role("button", name="Edit the photo").click()
    expect(shown).to_have_count(3)
    page.screenshot(path=tmp_path / "edit.png")
    assert page.title() == "crdcgan"


def test_the_study_page_is_blind_and_its_votes_can_be_scored(page, tmp_path, capsys):
    sheet = write_discs(tmp_path / "data", 2) / "metadata.jsonl"
    sheet.write_text("".join(json.dumps({"file_name": f"{n}.png", "text": f"a red {MARKUP}"}) + "\n" for n in range(2)))
    assert main(["study", "birds", str(FORMAT_1 / "model"), "--data", str(sheet.parent), "-o", str(tmp_path)]) == 0
    assert not any(b"birds" in path.read_bytes() for path in (tmp_path / "page").iterdir())
    page.goto((tmp_path / "page/index.html").as_uri())
    expect(page.locator("h2").first).to_have_text(f"a red {MARKUP}")
    for row, model in json.loads((tmp_path / "key.json").read_text())["models"].items():
        for box in page.locator(f"[data-row='{row}'] input").all()[: 4 if model == "birds" else 1]:
            box.check()
        page.locator(f"[data-row='{row}'] select").select_option("0.5")
    with page.expect_download() as download:
        page.get_by_role("button").click()
    capsys.readouterr()
    assert main(["votes", str(tmp_path), str(download.value.path())]) == 0
    assert capsys.readouterr().out.split()[::2] == ["0.100", "0.400"]
