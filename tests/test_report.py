"""The benchmark report hides neither a loss nor a missing peer."""

import importlib
import json
from pathlib import Path

import pytest


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    names = "chart", "report", "results"
    chart, report, results = (importlib.import_module(f"bench.{name}") for name in names)
    Case, Entry = results.Case, results.Entry
    won = {
        "fastml": Entry([1, 2, 9], [3e6, 5e6], [{"RMSE": 0.5}, {"RMSE": 1.5}]),
        "fastml, 8 workers": Entry([0.5]),
        "slow": Entry([20]),
        "quick": Entry([6]),
        "rough": Entry([3], scores=[{results.ERROR: 0.2}]),
    }
    lost = {
        "fastml": Entry([4]),
        "quick": Entry([1]),
        "absent": Entry(absence="missing: no module"),
    }
    cases = [Case("won | $x$", "job", won), Case("lost", "job", lost)]
    report.write(tmp_path, cases, facts := report.setting(2))
    chart.draw(cases, facts, tmp_path / "speed.svg")
    return {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()}


def test_the_table(written):
    lines = written["report.md"].splitlines()
    assert "| won / $x$ | fastml | 2 |  | 5 | RMSE 1 |" in lines
    assert "| won / $x$ | fastml, 8 workers | 0.5 | 0.25x |  |  |" in lines
    assert "| lost | absent |  |  |  | missing: no module |" in lines
    assert lines[-2:] == [
        "| lost | **0.25x, a loss** | quick | absent |",
        "| won / $x$ | 3.00x | quick |  |",
    ]


def test_the_json(written):
    whole = json.loads(written["report.json"])
    assert [case["ratio"] for case in whole["cases"]] == [3, 0.25]
    assert whole["cases"][0]["contenders"]["fastml"]["runs"] == [1, 2, 9]
    assert whole["setting"]["threads"] == 2


def test_the_chart(written):
    assert "0.87x  quick; missing: absent" in written["speed.svg"]  # the root of 3 * 0.25
