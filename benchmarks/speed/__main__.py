"""Run the speed suites: `python -m benchmarks.speed [SUITE ...] [--only TEXT] [--data FOLDER]`."""

import argparse
import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.harness import DATA_VARIABLE, run

# These pin OpenBLAS to older processors, which would slow the peers.
_BLAS_OVERRIDES = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}


def main() -> None:
    folder = Path(__file__).parent
    modules = [module.name for module in pkgutil.iter_modules([str(folder)])]
    suites = [name for name in modules if "\ndef cases(" in (folder / f"{name}.py").read_text()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=suites, help=f"any of {', '.join(suites)}")
    parser.add_argument("--only", default="", help="run only the cases whose name holds this text")
    parser.add_argument("--data", help="the folder of real data, laid out as docs/quality.md says")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ[DATA_VARIABLE] = arguments.data
    if len(arguments.suites) == 1 and not _BLAS_OVERRIDES & os.environ.keys():
        print(f"\n### {arguments.suites[0].capitalize()}\n")
        run(importlib.import_module(f"benchmarks.speed.{arguments.suites[0]}").cases(), arguments.only)
        return
    environment = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
    for suite in arguments.suites:
        command = [sys.executable, "-m", "benchmarks.speed", suite, "--only", arguments.only]
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main()
