import json

import pytest
from playwright.sync_api import expect


def execute(page, operation):
    """Open an operation, press Execute with its example as it stands, and return the reply's panel."""
    panel = page.locator(f"[id^=operations-][id$='-{operation}']")
    panel.locator(".opblock-summary-control").click()
    panel.get_by_role("button", name="Execute").click()
    reply = panel.locator(".live-responses-table .response")
    expect(reply.locator(".response-col_status")).to_have_text("200", timeout=60_000)
    return reply


@pytest.mark.parametrize("prefix", ["", "/clustering"])
def test_the_examples_run_with_no_network(browser, server, start_server, prefix):
    server = start_server(root_path=prefix) if prefix else server
    page, elsewhere = browser.new_page(), []

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(f"{server.url}{prefix}/"), refuse)
    page.goto(f"{server.url}{prefix}/docs")

    fit = json.loads(execute(page, "cluster_dbkifcm").locator(".highlight-code pre").inner_text())
    assert len(fit["labels"]) == len(fit["memberships"]) == len(fit["outliers"]) == 150
    predicted = json.loads(execute(page, "models_predict").locator(".highlight-code pre").inner_text())
    assert predicted["outliers"] == [False, True]
    expect(execute(page, "plot_clusters").locator("img")).to_have_js_property("naturalWidth", 900)
    assert elsewhere == []
