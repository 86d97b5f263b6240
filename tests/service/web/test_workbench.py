"""The workbench in Chromium, used as a person would."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect as _expect

from benchmarks.service.live import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def expect(locator):
    _expect.set_options(timeout=60_000)
    return _expect(locator)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": content})


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def three_groups():
    random = np.random.default_rng(0)
    rows = np.repeat([[0, 0], [9, 0], [40, 30]], 40, axis=0) + random.normal(size=(120, 2))
    return ("x,y\n" + "".join(f"{x:.3f},{y:.3f}\n" for x, y in rows)).encode()


def test_from_a_dropped_file_to_a_report_labels_and_a_model(open_page, server, customers):
    page = open_page(f"{server.url}/")
    files = page.evaluate_handle(
        "text => { const made = new DataTransfer(); made.items.add(new File([text], 'dropped.csv')); return made; }",
        customers.read_text(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})
    expect(page.locator("#chosen")).to_contain_text("dropped.csv has 240 rows and 8 columns.")
    page.get_by_label("Use channel as").select_option(label="Leave out")
    page.get_by_label("Use joined as").select_option(label="Only describe the segments")
    page.get_by_label("Use age as").select_option(label="Number, by its logarithm")
    press(page, "Find segments")

    report = page.locator("#report")
    expect(report.locator("h1")).to_have_text(re.compile(r"\d segments in dropped.csv"))
    for column, done in [("channel", "Left out"), ("joined", "Only described"), ("age", "logarithm")]:
        expect(
            report.get_by_label("Columns", exact=True).get_by_role("row", name=re.compile(f"^{column} "))
        ).to_contain_text(done)
    expect(report.locator("img")).to_have_js_property("naturalWidth", 1350)
    saved = downloaded(page, "Download the report")
    assert saved.suggested_filename == "dropped-report.html"
    assert report.locator("h1").inner_text() in saved.path().read_text()

    labelled, original = rows_of(downloaded(page, "Download the rows with their labels").path()), rows_of(customers)
    assert [{name: row[name] for name in original[0]} for row in labelled] == original
    labels = [int(row["label"]) for row in labelled]
    for card in report.locator(".segment").all():
        label = int(card.locator(".chip").text_content().split()[-1])
        expect(card.locator(".size strong")).to_have_text(f"{labels.count(label)} rows")
        expect(card.locator("h3")).to_contain_text(labelled[labels.index(label)]["segment"])

    press(page, "Save the model")
    expect(page.get_by_role("status")).to_contain_text("Saved as revision 1.")
    assert server.client.post("/models/dropped/predict", json={"dataset": "dropped.csv"}).json()["labels"] == labels
    press(page, "Save the model")
    expect(page.get_by_role("alert")).to_contain_text("There is a model called dropped already.")
    press(page, "Save as its next revision")
    expect(page.get_by_role("status")).to_contain_text("Saved as revision 2.")


def test_another_k_from_the_shortlist_is_the_one_that_is_saved(open_page, server):
    page = open_page(f"{server.url}/")
    choose(page, "shortlist.csv", three_groups())
    press(page, "Find segments")
    other = page.locator("#choices [aria-pressed=false]").first
    wording = other.inner_text()
    other.click()
    expect(page.locator("#report h1")).to_have_text(f"{wording} in shortlist.csv")
    expect(page.locator("#choices [aria-pressed=true]")).to_have_text(wording)
    press(page, "Save the model")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert f"{server.client.get('/models/shortlist/revisions').json()['revisions'][0]['k']} segments" == wording

    server.client.put("/datasets/shortlist.csv", content=b"x,y\n1,2\n3,4\n")
    press(page, "Download the rows with their labels")
    expect(page.get_by_role("alert")).to_contain_text("has been replaced")


def test_a_bad_file_is_explained_and_a_doubtful_one_is_read_again_beside_the_users_own(open_page, server):
    mine = server.client.put("/datasets/doubt.csv", content=b"a,b\n1,2\n3,4\n").json()
    page = open_page(f"{server.url}/")
    choose(page, "scan.csv", b"%PDF-1.7 and so on")
    expect(page.get_by_role("alert")).to_contain_text("The file is not text.")
    expect(page.get_by_role("button", name="Find segments")).to_be_disabled()

    choose(page, "doubt.csv", b"7,3\n1.5,2\n3,4.5\n9,1\n")
    expect(page.locator("#chosen")).to_contain_text("doubt (2).csv has 4 rows")
    expect(page.get_by_role("alert")).to_be_empty()
    page.get_by_label("First row").select_option(label="Names the columns")
    press(page, "Read it again")
    expect(page.locator("#chosen")).to_contain_text("doubt (2).csv has 3 rows")
    page.get_by_label("How many").fill("9")
    press(page, "Find segments")
    expect(page.get_by_role("alert")).to_contain_text("rows")
    press(page, "Delete it")
    expect(page.get_by_role("status")).to_contain_text("deleted")
    assert server.client.get("/datasets/doubt (2).csv").status_code == 404
    assert server.client.get("/datasets/doubt.csv").json() == mine


def test_with_keys_under_a_prefix_by_keyboard_on_a_phone(open_page, start_server):
    server = start_server(root_path="/tools/clustering", api_keys="the-right-key")
    page = open_page(f"{server.url}/tools/clustering", viewport={"width": 360, "height": 740})
    keyboard = page.keyboard

    def tab_to(selector):
        for _ in range(40):
            if page.locator(f"{selector}:focus").count():
                return
            keyboard.press("Tab")
        pytest.fail(f"The keyboard does not reach {selector}.")

    for message, key in [("This service needs an API key.", "wrong-é€"), ("That key is not right.", "the-right-key")]:
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(page.get_by_label("API key")).to_be_focused()
        keyboard.type(f"{key}\n")
    expect(page.locator("option", has_text="wine")).to_be_attached()
    tab_to("#datasets")
    keyboard.press("i")
    expect(page.locator("#chosen")).to_contain_text("iris has 150 rows")
    tab_to("#k")
    keyboard.type("3\n")
    expect(page.locator("#report h1")).to_have_text("3 segments in iris")
    tab_to("#download-labels")
    with page.expect_download() as download:
        keyboard.press("Enter")
    assert len(rows_of(download.value.path())) == 150
    assert not overflows(page)
    expect(page.get_by_role("link", name="API docs")).to_have_attribute("href", "/tools/clustering/docs")


def test_progress_shows_and_cancel_stops_the_job(open_page, server, tmp_path):
    np.save(tmp_path / "slow.npy", np.random.default_rng(0).normal(size=(200_000, 20)).astype(np.float32))
    page = open_page(f"{server.url}/")
    page.set_input_files("#file", tmp_path / "slow.npy")
    expect(page.locator("#columns-hint")).to_contain_text("matrix")
    page.get_by_label("Method").select_option("/cluster/gmm")
    page.get_by_label("How many").fill("300")
    with page.expect_response("**/cluster/gmm") as accepted:
        press(page, "Find segments")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", re.compile(r"0\.\d"))
    press(page, "Cancel")
    expect(page.get_by_role("status")).to_have_text("Cancelled.")
    eventually(lambda: server.client.get(accepted.value.headers["location"]).json()["status"] == "cancelled")
    expect(page.locator("#result")).to_be_hidden()


def test_users_text_stays_text(open_page, server):
    lines = [f"{MARKUP}{row},{row % 2 * 50 + row % 7},{['<b>a', '=1+1'][row % 2]}" for row in range(40)]
    page = open_page(f"{server.url}/")
    choose(page, f"{MARKUP} #1?.csv", "\n".join([f"id,{MARKUP},</style><script>", *lines]).encode())
    expect(page.locator("#columns")).to_contain_text(MARKUP)
    page.get_by_label("How many").fill("2")
    press(page, "Find segments")
    expect(page.locator("#report h1")).to_have_text(f"2 segments in {MARKUP} #1?.csv")
    assert page.locator("body :is(img:not(.plot), b, script)").count() == 0
    rows = rows_of(downloaded(page, "Download the rows with their labels").path())
    assert [row["</style><script>"] for row in rows[:2]] == ["<b>a", "'=1+1"]


def test_the_page_has_a_strict_policy(server):
    policy = server.client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'self'" in policy
    assert "unsafe" not in policy
    assert server.client.get("/workbench/..%2Fpages.py").status_code == 404
