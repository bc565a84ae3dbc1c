"""The default memory limit follows the container that the process runs in."""

import math

import pytest

from foldwise import budget

V1, V2 = "memory.limit_in_bytes", "memory.max"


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
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert budget.container_limit(tmp_path) == expected


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert budget.container_limit(tmp_path) == math.inf


def test_the_default_is_a_share_of_the_container(monkeypatch):
    monkeypatch.setattr(budget, "container_limit", lambda: 10_000_000)
    assert budget.limit_in_bytes(None) == 7_000_000
