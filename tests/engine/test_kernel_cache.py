import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import softedge_engine
from softedge_engine.simd import processors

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


@pytest.mark.skipif(not processors.COMMON, reason="No kernels are precompiled for this architecture.")
def test_a_precompiled_kernel_needs_no_cache(toy):
    engine = toy.parent
    shutil.copytree(Path(softedge_engine.__file__).parent, engine, dirs_exist_ok=True)
    (toy / "top.py").write_text(_KERNEL.format(imports="", value="7"))
    # Only this kernel, since the whole warm-up would take minutes.
    build = "from softedge_engine import precompile, toy; import softedge_engine.toy.top; "
    build += "precompile.warm_up = toy.top.answer; precompile.precompile()"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(engine.parent / "builder")}
    subprocess.run([sys.executable, "-B", "-c", build], cwd=engine.parent, env=environment, check=True)
    assert len(list((engine / "precompiled").rglob("*.nbc"))) == len(processors.COMMON)
    assert run(toy) == (7, 1)
    assert not list((engine.parent / "cache").rglob("*.nbc"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="These are the features of x86.")
def test_a_processor_gets_only_code_that_it_can_run():
    vnni, avx512, avx2 = processors.COMMON
    assert processors.common_kind(f"{vnni.features},+gfni") == vnni
    assert processors.common_kind(f"{avx512.features},-avx512vnni") == avx512
    assert processors.common_kind(f"{avx2.features},-avx512f") == avx2
    assert processors.common_kind(f"{avx2.features},+avx512f") is None
    assert processors.common_kind("+avx,-avx2") is None
