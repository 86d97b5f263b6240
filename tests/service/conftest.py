import shutil
from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

from benchmarks.service.live import LiveServer, eventually
from softedge_service.app import create_app
from softedge_service.settings import Settings
from tests.service.postgres import pgbouncer_url, postgres_server, postgres_url  # noqa: F401


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data")


@pytest.fixture
def make_client(tmp_path):
    """Starts an app in this process. Keyword arguments are settings. A test's apps share one data folder."""
    with ExitStack() as stack:

        def make(**settings):
            app = create_app(Settings(**{"data_dir": tmp_path / "data"} | settings))
            client = stack.enter_context(TestClient(app))
            eventually(app.state.service.runner.warm.is_set, 600)
            return client

        yield make


@pytest.fixture
def client(make_client):
    return make_client()


@pytest.fixture
def start_server(tmp_path):
    """Starts a real server. Keyword arguments are settings. A test's servers share one data folder."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(LiveServer(tmp_path, **settings).start()))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server with the default settings, shared by all tests."""
    with closing(LiveServer(tmp_path_factory.mktemp("server")).start()) as live:
        yield live


@pytest.fixture(scope="module")
def browser():
    """Chromium. Playwright runs an event loop on this thread, so it must not outlast the module."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()
