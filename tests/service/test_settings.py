import re
from pathlib import Path

from softedge_service.settings import Settings


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", manual, re.MULTILINE)) == set(map(str.upper, Settings.model_fields))


def test_the_environment_is_read_as_people_write_it(monkeypatch):
    given = {"MEMORY_LIMIT": "2GiB", "API_KEYS": "a, b,", "DATABASE_URL": "", "LOG_LEVEL": "INFO", "DATA_DIR": "~/x"}
    for name, value in given.items():
        monkeypatch.setenv(f"SOFTEDGE_{name}", value)
    settings = Settings()
    assert (settings.memory_limit, settings.api_keys, settings.database_url) == (2**31, ("a", "b"), None)
    assert (settings.log_level, settings.data_dir) == ("info", Path.home() / "x")
