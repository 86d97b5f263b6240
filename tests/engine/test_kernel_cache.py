import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import softedge_engine

_KERNEL = """
from softedge_engine.simd.jit import kernel
{imports}

@kernel
def answer():
    return {value}
"""
_RUN = "from softedge_engine.toy.top import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def toy(tmp_path):
    """A package inside a copy of the engine's compiler set-up, so that its files can be edited."""
    engine = tmp_path / "softedge_engine"
    shutil.copytree(Path(softedge_engine.__file__).parent / "simd", engine / "simd")
    (engine / "toy").mkdir()
    (engine / "__init__.py").touch()
    (engine / "toy" / "__init__.py").write_text("from .leaf import VALUE\n")
    (engine / "toy" / "leaf.py").write_text("VALUE = 1\n")
    return engine / "toy"


def run(toy):
    """The kernel's answer in a new process, and whether it came from the cache."""
    root = toy.parents[1]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(root / "cache")}
    printed = subprocess.check_output([sys.executable, "-B", "-c", _RUN], cwd=root, env=environment)
    return tuple(map(int, printed.split()))


@pytest.mark.parametrize(
    ("imports", "value"),
    [
        ("from .leaf import VALUE", "VALUE"),
        ("from softedge_engine.toy import VALUE", "VALUE"),
        ("if True:\n    import softedge_engine.toy.leaf as leaf", "leaf.VALUE"),
    ],
    ids=["relative", "re-exported", "module"],
)
def test_an_edit_to_an_imported_file_is_compiled(toy, imports, value):
    (toy / "top.py").write_text(_KERNEL.format(imports=imports, value=value))
    assert run(toy) == (1, 0)
    (toy / "leaf.py").write_text("VALUE = 2\n")
    assert run(toy) == (2, 0)


@pytest.mark.parametrize(("pattern", "size"), [("*.nbc", 0), ("*.nbi", 40)])
def test_a_damaged_file_is_replaced(toy, pattern, size):
    (toy / "top.py").write_text(_KERNEL.format(imports="", value="7"))
    run(toy)
    (damaged,) = toy.parents[1].rglob(pattern)
    os.truncate(damaged, size)
    assert [run(toy), run(toy)] == [(7, 0), (7, 1)]
