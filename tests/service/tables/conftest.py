from datetime import date, timedelta

import numpy as np
import pytest

from softedge_service.tables import ReadOptions, format_of, read_file


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file of the given name."""

    def read(content, name="rows.csv", max_bytes=10**8, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, format_of(name), max_bytes=max_bytes, options=ReadOptions(**options))

    return read


@pytest.fixture
def customers():
    """An export of three segments, row i in segment i % 3."""
    random = np.random.default_rng(1)
    return [
        {
            "customer_id": f"{7 * row + 3:05d}",
            "name": f"{['Zoë Müller', 'José Peña', 'Doe, Ann'][row % 3]} {row}",
            "city": str(random.choice(["Köln", "São Paulo", "Leeds"])),
            "zip": str(random.integers(10_000, 99_999)),
            "signup": str(date(2020 + row % 3, 1, 1) + timedelta(int(random.integers(200)))),
            "age": None if row % 11 == 5 else int(25 + 20 * (row % 3) + random.integers(5)),
            "spend": round(400 + 1500 * (row % 3) + 60 * random.normal(), 2),
            "active": bool(row % 3),
            "tier": None if row % 13 == 4 else ["basic", "silver", "gold"][row % 3],
            "notes": None if row % 4 else f'asked for a "call";\nsee letter {row}',
        }
        for row in range(45)
    ]
