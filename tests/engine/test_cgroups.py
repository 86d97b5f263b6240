from math import inf

import pytest

from softedge_engine.parallel import cgroups
from softedge_engine.parallel.threads import available_cpus


@pytest.fixture
def groups(tmp_path, monkeypatch):
    def make(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_MOUNT", tmp_path)
    return make


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {"memory.max": "2000\n"}, 2000),
        ("0::/", {"memory.max": "max\n"}, inf),
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": "700"}, 700),
        ("4:memory:/docker/abc\n1:cpu:/", {"memory/memory.limit_in_bytes": "500"}, 500),
        ("4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": "300"}, 300),
    ],
)
def test_the_memory_limit_is_found(groups, membership, files, limit):
    groups(membership, files)
    assert cgroups.memory_quota() == limit


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, inf),
        ("0::/system.slice/softedge.service", {"system.slice/softedge.service/cpu.max": "200000 100000"}, 2),
        ("0::/pod/app", {"pod/app/cpu.max": "800000 100000", "pod/cpu.max": "50000 100000"}, 0.5),
        ("3:cpu,cpuacct:/a/b", {"cpu/a/cpu.cfs_quota_us": "300000", "cpu/a/cpu.cfs_period_us": "100000"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, inf),
        ("2:cpuset:/a\n3:cpu:/", {"cpu/a/cpu.cfs_quota_us": "1", "cpu/a/cpu.cfs_period_us": "1"}, inf),
    ],
)
def test_the_cpu_quota_is_found(groups, membership, files, cores):
    groups(membership, files)
    assert cgroups.cpu_quota() == cores


def test_part_of_a_core_is_one_thread_and_no_control_group_is_no_limit(groups):
    assert cgroups.cpu_quota() == cgroups.memory_quota() == inf
    groups("0::/a", {"a/cpu.max": "20000 100000"})
    assert available_cpus() == 1
