import threading
import time

import pytest

from fastml import thread_limit
from fastml._runtime import machine
from fastml._runtime.threads import count_threads, poll, run_tasks


@pytest.mark.parametrize("n_threads", [1, 2, 16])
def test_results_come_in_order(n_threads):
    assert run_tasks(lambda n: n * n, iter(range(500)), n_threads) == [n * n for n in range(500)]


def test_tasks_run_at_once():
    barrier = threading.Barrier(4, timeout=30)
    assert sorted(run_tasks(lambda _: barrier.wait(), range(4), 4)) == [0, 1, 2, 3]


def test_an_error_cancels_a_task_that_polls():
    def work(task):
        while task == "endless":
            poll()
            time.sleep(0.001)
        raise KeyError(task)

    with pytest.raises(KeyError, match="failing"):
        run_tasks(work, ["endless", "failing"], 2)


def test_the_earliest_error_wins():
    def work(task):
        time.sleep(0.05 if task == 0 else 0)
        raise KeyError(task)

    with pytest.raises(KeyError, match="0"):
        run_tasks(work, range(9), 3)


def test_thread_limit():
    before = count_threads()
    with thread_limit(3):
        assert (count_threads(), count_threads(2), count_threads(9)) == (3, 2, 3)
    assert (count_threads(), count_threads(9)) == (before, 9)


def test_omp_num_threads_sets_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert count_threads() == 1


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "250 100", "a/b/cpu.max": "max 100", "a/b/memory.max": "4096"}),
        (
            "2:cpu,cpuacct:/\n1:memory:/a",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "250",
                "cpu,cpuacct/cpu.cfs_period_us": "100",
                "memory/a/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_cgroup_limits(tmp_path, monkeypatch, own, files):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert machine._cpu_quota.__wrapped__() == 3
    assert machine.usable_memory.__wrapped__() == 4096
