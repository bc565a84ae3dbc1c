"""The default memory limit and the number of threads follow the process's container."""

import math

import pytest

from foldwise.system import budget, cgroups, threads

V1, V2 = "memory.limit_in_bytes", "memory.max"
QUOTA, PERIOD = "cpu.cfs_quota_us", "cpu.cfs_period_us"


def system(root, groups, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        pytest.param("0::/", {V2: 500}, 500, id="docker"),
        pytest.param(
            "4:memory:/docker/a1\n3:cpu,cpuacct:/docker/a1\n0::/",
            {f"memory/{V1}": 500},
            500,
            id="docker, which mounts its own group as the root",
        ),
        pytest.param(
            "0::/slurm/job_7/step_0",
            {f"slurm/job_7/{V2}": 300, f"slurm/job_7/step_0/{V2}": "max", f"slurm/job_8/{V2}": 1},
            300,
            id="slurm",
        ),
        pytest.param(
            "4:memory:/jobs/a:b",
            {f"memory/{V1}": 900, f"memory/jobs/a:b/{V1}": 200},
            200,
            id="nested",
        ),
        pytest.param("0::/user.slice", {f"user.slice/{V2}": "max"}, math.inf, id="no limit"),
    ],
)
def test_the_least_limit_above_the_process_counts(tmp_path, groups, limits, expected):
    assert cgroups.memory_limit(system(tmp_path, groups, limits)) == expected


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "50000 50000"}, 1),
        ("3:cpu,cpuacct:/a", {f"cpu,cpuacct/a/{QUOTA}": 300, f"cpu,cpuacct/a/{PERIOD}": 100}, 3),
        ("3:cpuacct,cpu:/docker/a1", {f"cpu/{QUOTA}": 200, f"cpu/{PERIOD}": 100}, 2),
        ("3:cpu:/\n2:cpuset:/", {f"cpu/{QUOTA}": -1, f"cpu/{PERIOD}": 100}, math.inf),
    ],
)
def test_the_least_cpu_quota_counts(tmp_path, groups, limits, expected):
    assert cgroups.cpu_limit(system(tmp_path, groups, limits)) == expected


def test_a_small_quota_leaves_one_thread(monkeypatch):
    monkeypatch.setattr(cgroups, "cpu_limit", lambda: 0.2)
    assert threads.thread_count(None) == 1


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert cgroups.memory_limit(tmp_path) == cgroups.cpu_limit(tmp_path) == math.inf


def test_the_default_is_a_share_of_the_container(monkeypatch):
    monkeypatch.setattr(cgroups, "memory_limit", lambda: 10_000_000)
    assert budget.limit_in_bytes(None) == 7_000_000
