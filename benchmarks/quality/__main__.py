"""Measure the quality of default fits: `python -m benchmarks.quality FOLDER [SUITE | SUITE.PART ...]`.

A suite is a module of this package with `PARTS`: functions that take the folder and a number of seeds, and yield
a table. A part's docstring is its table's title.
"""

import argparse
import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from benchmarks.quality.sets import Table

Part = Callable[[Path, int], Table]


def parts_named(name: str) -> list[Part]:
    suite, _, wanted = name.partition(".")
    parts = getattr(import_module(f"benchmarks.quality.{suite}"), "PARTS", ())
    return [part for part in parts if wanted in ("", part.__name__)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the labelled data, laid out as docs/quality.md says")
    parser.add_argument("names", nargs="*", help="such as round_clusters or round_clusters.starts; by default all")
    parser.add_argument("--seeds", type=int, default=100, help="slow parts take a fraction of them")
    arguments = parser.parse_args()
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for name in arguments.names:
        if name.partition(".")[0] not in modules or not parts_named(name):
            parser.error(f"There is no suite or part called {name}.")
    for name in arguments.names or modules:
        for part in parts_named(name):
            print(f"\n### {part.__doc__}\n")
            for number, cells in enumerate(part(arguments.folder, arguments.seeds)):
                print("|", " | ".join(cells), "|", flush=True)
                if number == 0:
                    print("|---" * len(cells) + "|")


if __name__ == "__main__":
    main()
