"""Where the server agrees to listen. No port is opened: uvicorn is replaced by a recorder."""

import os
import re
from pathlib import Path

import pytest
import yaml

from softedge_service import server
from softedge_service.errors import InvalidInput

ROOT = Path(__file__).parents[2]


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Returns the options that uvicorn was given. Keyword arguments are environment variables."""

    def options_for(host, **variables):
        options = {}
        monkeypatch.setattr(os, "environ", {"SOFTEDGE_DATA_DIR": str(tmp_path), **variables})
        monkeypatch.setattr(server.uvicorn, "run", lambda _, **given: options.update(given))
        monkeypatch.setattr(server.signal, "signal", lambda *_: None)
        monkeypatch.setattr(server, "configure_logs", lambda _: None)
        server.serve(host)
        return options

    return options_for


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1"])
def test_beyond_loopback_it_needs_keys_or_leave(serve, host, tmp_path):
    with pytest.raises(InvalidInput, match="SOFTEDGE_OPEN"):
        serve(host)
    (keys := tmp_path / "keys.toml").write_text('[[key]]\nname = "a"\nsecret = "b"\naccess = "read"')
    for name, value in {"SOFTEDGE_OPEN": "true", "SOFTEDGE_API_KEYS": "a", "SOFTEDGE_KEYS_FILE": str(keys)}.items():
        assert serve(host, **{name: value})["host"] == host


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "::1"])
def test_loopback_needs_neither(serve, host):
    assert serve(host)["host"] == host


def test_every_web_page_is_let_in_only_with_keys(serve):
    with pytest.raises(InvalidInput, match="any web page"):
        serve("127.0.0.1", SOFTEDGE_CORS_ORIGINS="*", SOFTEDGE_OPEN="true")
    assert serve("127.0.0.1", SOFTEDGE_CORS_ORIGINS="*", SOFTEDGE_API_KEYS="a")


def test_the_compose_file_starts_with_no_set_up_and_publishes_on_loopback(serve):
    text = re.sub(r"\$\{\w+:-(\w*)\}", r"\1", (ROOT / "docker-compose.yml").read_text())
    service = yaml.safe_load(text)["services"]["softedge"]
    assert service["ports"] == ["127.0.0.1:8000:8000"]
    assert serve("0.0.0.0", **{name: value or "" for name, value in service["environment"].items()})


def test_keep_alive_is_a_setting(serve):
    assert serve("127.0.0.1", SOFTEDGE_KEEP_ALIVE_SECONDS="620")["timeout_keep_alive"] == 620
