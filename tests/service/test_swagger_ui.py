import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

CUSTOMERS = Path(__file__).parents[2] / "docs/examples/customers.csv"


class Swagger:
    """The page, which may reach nothing but its own server."""

    def __init__(self, browser, url):
        self.page, self.elsewhere = browser.new_page(), []
        self.page.route(lambda other: not other.startswith(f"{url}/"), self._refuse)
        self.page.goto(f"{url}/docs")

    def _refuse(self, route):
        self.elsewhere.append(route.request.url)
        route.abort()

    def open(self, operation):
        panel = self.page.locator(f"[id^=operations-][id$='-{operation}']")
        if "is-open" not in panel.get_attribute("class"):
            panel.locator(".opblock-summary-control").click()
        expect(panel.get_by_role("button", name="Execute")).to_be_visible()
        return panel

    def execute(self, operation, status=200, *, body=None, name=None, file=None, accept=None):
        """Fill in what is given, leave the rest as the example has it, and return the reply's panel."""
        panel = self.open(operation)
        if (clear := panel.get_by_role("button", name="Clear")).is_visible():
            clear.click()
        if name:
            panel.get_by_placeholder("name", exact=True).fill(name)
        if file:
            panel.locator("input[type=file]").set_input_files(file)
        if body:
            panel.locator("textarea.body-param__text").fill(json.dumps(body))
        if accept:
            panel.locator(".response[data-code='200'] select.content-type").select_option(accept)
        # Swagger UI takes in what was typed only after a pause of 350 ms.
        self.page.wait_for_timeout(600 if name or body else 0)
        panel.get_by_role("button", name="Execute").click()
        reply = panel.locator(".live-responses-table .response")
        expect(reply.locator(".response-col_status")).to_contain_text(str(status), timeout=60_000)
        return reply

    def json(self, *arguments, **fields):
        return json.loads(self.execute(*arguments, **fields).locator(".highlight-code pre").inner_text())

    def download(self, operation, **fields):
        with self.page.expect_download() as saved:
            self.execute(operation, **fields).get_by_text("Download", exact=False).first.click()
        return saved.value.suggested_filename, saved.value.path().read_bytes()

    def authorize(self, key):
        self.page.locator(".auth-wrapper .authorize").click()
        dialog = self.page.locator(".modal-ux")
        if (logout := dialog.get_by_text("Logout")).is_visible():
            logout.click()
        dialog.locator("input").fill(key)
        dialog.locator("button.authorize").click()
        dialog.locator("button.btn-done").click()


@pytest.mark.parametrize("prefix", ["", "/clustering"])
def test_the_examples_run_with_no_network_and_store_nothing(browser, server, start_server, prefix):
    server = start_server(root_path=prefix) if prefix else server
    swagger, models = Swagger(browser, f"{server.url}{prefix}"), server.client.get("/models").json()
    assert swagger.json("models_predict")["outliers"] == [False, True]
    expect(swagger.execute("plot_clusters").locator("img")).to_have_js_property("naturalWidth", 900)
    expect(swagger.execute("plot_dendrogram").locator("img")).to_have_js_property("naturalWidth", 900)
    fit = swagger.json("cluster_dbkifcm")
    assert len(fit["labels"]) == len(fit["memberships"]) == len(fit["outliers"]) == 150
    assert (swagger.elsewhere, server.client.get("/models").json()) == ([], models)


def test_the_introduction_leads_from_an_upload_to_whole_downloads(browser, start_server, tmp_path):
    key = "the-right-key-of-this-test"
    swagger = Swagger(browser, start_server(api_keys=key).url)
    expect(swagger.page.locator(".opblock").first).to_have_id("operations-datasets-post_dataset")
    steps = swagger.page.locator(".info .description li code").all_inner_texts()
    fit_body, model_body, rows_body = (json.loads(text) for text in steps if text.startswith("{"))

    swagger.authorize("a-wrong-key")
    assert "key" in swagger.json("post_dataset", 401, file=CUSTOMERS)["detail"]
    swagger.authorize(key)
    (broken := tmp_path / "broken.xlsx").write_bytes(b"no workbook")
    assert "workbook" in swagger.json("post_dataset", 422, file=broken)["detail"]
    uploaded = swagger.json("post_dataset", 201, file=CUSTOMERS)

    fit = swagger.json("cluster_dbkifcm", body=fit_body)
    assert len(fit["labels"]) == uploaded["rows"]
    expect(swagger.execute("plot_clusters", body=model_body).locator("img")).to_have_js_property("naturalWidth", 900)
    assert swagger.json("evaluate_silhouette", body=model_body)["score"] > 0.2

    name, content = swagger.download("models_predict", name=fit_body["save_as"], body=rows_body, accept="text/csv")
    assert name.endswith(".csv")
    assert [int(row["label"]) for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))] == fit["labels"]
    name, content = swagger.download("models_predict", accept="application/x-npz")
    assert (name, np.load(io.BytesIO(content))["labels"].tolist()) == ("result.npz", fit["labels"])
    name, content = swagger.download("plot_clusters", accept="image/svg+xml")
    assert (name, ElementTree.fromstring(content).tag.endswith("svg")) == ("result.svg", True)
    assert swagger.elsewhere == []


def test_a_put_offers_a_file_picker_and_sends_nothing_without_a_name(browser, server):
    swagger, datasets = Swagger(browser, server.url), server.client.get("/datasets").json()
    for operation in ("put_dataset", "delete_dataset", "put_model", "delete_model", "rollback_model"):
        panel = swagger.open(operation)
        panel.get_by_role("button", name="Execute").click()
        expect(panel.locator(".validation-errors").first).to_be_visible()
    assert server.client.get("/datasets").json() == datasets
    assert swagger.json("put_dataset", 201, name="picked.csv", file=CUSTOMERS)["rows"] == 240
