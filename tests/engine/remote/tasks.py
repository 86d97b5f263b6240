"""Tasks for the workers, which import them by name."""

import os
import signal
import time
from pathlib import Path

from softedge_engine import report
from softedge_engine.cluster.memberships import fuzzy_pass
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.simd.tiles import scaled_rows


def count_visit(block):
    block.memo["visits"] = block.memo.get("visits", 0) + 1
    return os.getpid(), block.memo["visits"]


def shifted(block, amount):
    return block._replace(rows=block.rows + amount, memo={})


def unchanged(block, _rows):
    return block


def first_cell(block):
    return block.rows[0, 0]


def die(_block):
    os.kill(os.getpid(), signal.SIGKILL)


def die_once(sign):
    if sign.exists():
        return "survived"
    sign.touch()
    return die(None)


def until_stopped(_block, folder):
    """Leaves a file for as long as it runs."""
    sign = Path(folder) / str(os.getpid())
    sign.touch()
    try:
        for _ in range(3000):
            report(0.5)
            time.sleep(0.01)
    finally:
        sign.unlink()


def compiled_forms(_block):
    return [len(kernel.signatures) for kernel in (fuzzy_pass, nearest_in_block, scaled_rows)]
