from pathlib import Path

import pytest

from tests.service.operations.conftest import api  # noqa: F401


@pytest.fixture
def customers():
    return Path(__file__).parents[3] / "docs" / "examples" / "customers.csv"


@pytest.fixture
def open_page(browser):
    """Opens an address. The test fails if the page reaches beyond it, breaks its policy, or throws."""
    faults, contexts = [], []

    def open_(address, **options):
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(60_000)
        page = context.new_page()

        def refuse(route):
            faults.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(address), refuse)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(address)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert faults == []
