import pytest

from fastml._runtime import threads


@pytest.fixture
def small_tasks(monkeypatch):
    """Share even a small job among the threads."""
    monkeypatch.setattr(threads, "MIN_TASK", 100)
    monkeypatch.setattr("fastml.cluster.lloyd.MIN_TASK", 100)
    monkeypatch.setattr("fastml.cluster.grid.MIN_SORTED", 10)
    monkeypatch.setattr("fastml._neighbors.tree.TASK_LEAVES", 4)
    monkeypatch.setattr("fastml._neighbors.pairwise.BLOCK_VALUES", 5000)
