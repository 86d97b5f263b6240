import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]

MAIN_JOB = """
from importlib.metadata import entry_points
import softedge_engine, softedge_service

print(softedge_engine.__file__, softedge_service.__file__)
entry_points(group="console_scripts")["softedge"].load()()
"""


def names_of(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def test_the_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "SOFTEDGE_DATA_DIR": str(tmp_path / "data")}
    command = [sys.executable, "-c", MAIN_JOB, "cluster", "dbkifcm", "diamond", "-k", "2", "--save-as", "main"]
    locations, headline, *_ = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()
    assert locations.count(str(tmp_path / "site")) == 2
    assert headline.startswith("dbkifcm: 12 rows in 2 clusters")


def test_every_import_is_a_declared_dependency():
    sources = [path.read_text() for folder in ("engine", "service") for path in (ROOT / folder).rglob("*.py")]
    imports = re.findall(r"^\s*(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", "\n".join(sources), re.M)
    modules = {"".join(names) for names in imports} - sys.stdlib_module_names - {"softedge_engine", "softedge_service"}
    distributions = packages_distributions()
    declared = names_of(PROJECT["dependencies"] + EXTRAS["dask"] + EXTRAS["postgres"] + EXTRAS["sklearn"])
    # Each of these comes with, and is pinned by, a declared one.
    declared |= {"dask", "llvmlite", "pydantic-core"}
    assert [module for module in modules if not names_of(distributions[module]) & declared] == []


def test_every_dependency_is_pinned():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    wanted = PROJECT["dependencies"] + [line for extra in EXTRAS.values() for line in extra]
    assert names_of(wanted) - names_of(pins) == {"softedge"}
    assert all("==" in pin and "://" not in pin for pin in pins)
