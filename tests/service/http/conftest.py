import json
import logging

import pytest

from softedge_service.logs import JsonLines


@pytest.fixture
def log_lines(caplog):
    caplog.set_level(logging.INFO, "softedge")
    caplog.handler.setFormatter(JsonLines())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]
