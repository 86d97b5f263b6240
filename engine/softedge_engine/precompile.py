"""`python -m softedge_engine.precompile` puts compiled kernels for the common processors inside the installed package.

This machine need not be able to run them all: it runs the warm-up once to learn each kernel's argument types, and
then only compiles for the others.
"""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

from softedge_engine.parallel.threads import available_cpus
from softedge_engine.simd.jit import KERNELS, PRECOMPILED
from softedge_engine.simd.processors import COMMON, Processor
from softedge_engine.warmup import warm_up


def precompile() -> None:
    warm_up()
    with ThreadPoolExecutor(available_cpus()) as pool:
        list(pool.map(partial(compile_for, used_signatures()), COMMON))


def used_signatures() -> bytes:
    """Of every kernel that this process has called."""
    return pickle.dumps([(kernel.__module__, kernel.__name__, kernel.signatures) for kernel in KERNELS])


def compile_for(signatures: bytes, processor: Processor) -> None:
    """In a process of its own, since Numba fixes its target when it loads."""
    target = {
        "NUMBA_CPU_NAME": processor.name,
        "NUMBA_CPU_FEATURES": processor.features,
        "NUMBA_CACHE_DIR": str(PRECOMPILED.parent),
    }
    command = [sys.executable, "-c", f"from {__spec__.name} import compile_piped; compile_piped()"]
    subprocess.run(command, input=signatures, env=os.environ | target, check=True)


def compile_piped() -> None:
    for module, name, signatures in pickle.load(sys.stdin.buffer):
        for signature in signatures:
            getattr(import_module(module), name).compile(signature)


if __name__ == "__main__":
    precompile()
