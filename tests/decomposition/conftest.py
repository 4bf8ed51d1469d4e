import pytest

from fastml.decomposition import operands, solver


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut even a small matrix into many blocks and tasks."""
    for name in "BLOCK_VALUES", "MIN_BLOCK_ROWS", "MAX_BLOCK_ROWS", "GRAM_TASK_ROWS":
        monkeypatch.setattr(operands, name, 37)
    monkeypatch.setattr(operands, "TASK_WORK", 20_000)
    monkeypatch.setattr(operands, "SPARSE_TASK_VALUES", 500)
    monkeypatch.setattr("fastml.decomposition.lanczos.TASK_ROWS", 200)


@pytest.fixture(params=["gram", "lanczos"])
def route(request, monkeypatch):
    monkeypatch.setattr(solver, "TRIAL_SHARE", 0 if request.param == "gram" else 1e9)
