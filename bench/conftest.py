"""The options, the `race` fixture, and the report at the end."""

import gc
import time
from functools import cache
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from . import datasets, report
from .chart import draw
from .meter import Commands, peak_memory
from .results import Case, Entry

CASES = pytest.StashKey[dict[str, Case]]()
BUDGET, MAX_ROUNDS = 0.5, 1000  # seconds, and rounds, for a case that leaves its rounds open


def pytest_addoption(parser):
    add = parser.getgroup("fastml").addoption
    add("--corpus", type=Path, help="your text: lower-case English, a sentence a line")
    add("--points", type=Path, help="your rows of numbers: .npy, CSV or Parquet")
    add("--ratings", type=Path, help="your table of users, items and ratings")
    add("--threads", type=int, default=2, help="threads for every contender")
    add("--seeds", type=int, default=3, help="runs of the cases that judge quality")
    add("--out", type=Path, default=Path("build/bench"), help="the folder for the report")


def pytest_configure(config):
    config.addinivalue_line("markers", "chart(job): these cases make a row of the chart")
    config.addinivalue_line("filterwarnings", "ignore:Benchmark fixture was not used")
    config.stash[CASES] = {}
    for kind in "corpus", "points", "ratings":
        if (path := config.getoption(kind)) and not path.is_file():
            raise pytest.UsageError(f"--{kind}: there is no file {path}")
        datasets.OWN[kind] = path


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(1, metafunc.config.getoption("seeds") + 1))


def name_of(item, *without):
    """Name a test by its function and its parameters."""
    params = item.callspec.params
    return ", ".join([item.originalname, *(str(params[p]) for p in params if p not in without)])


def pytest_collection_modifyitems(items):
    """Put the contenders of one run next to each other, because a machine's speed drifts."""
    first_of = {}
    items.sort(key=lambda item: first_of.setdefault(name_of(item, "contender"), len(first_of)))


def entry_of(item):
    """Return a test's case, and its contender's entry there."""
    key, params = name_of(item, "contender", "seed"), item.callspec.params
    mark = item.get_closest_marker("chart")
    job = mark and mark.args[0].format(**params)
    case = item.config.stash[CASES].setdefault(key, Case(key.removeprefix("test_"), job))
    return case, case.entries.setdefault(params["contender"], Entry())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    outcome = yield
    if outcome.skipped:
        reason = outcome.longrepr[2].removeprefix("Skipped: ")
        entry_of(item)[1].absence = reason if reason.startswith("missing") else f"not run: {reason}"
    elif outcome.failed:
        entry_of(item)[1].absence = f"failed: {call.excinfo.exconly():.200}"
    return outcome


@pytest.fixture(scope="session")
def threads(pytestconfig):
    return pytestconfig.getoption("threads")


@pytest.fixture(autouse=True)
def equal_threads(threads, monkeypatch):
    """The variable reaches commands, and the libraries that are loaded later."""
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    with threadpool_limits(threads):
        yield


@pytest.fixture(scope="session")
def corpus():
    given = datasets.OWN["corpus"]
    return datasets.plain_copy(given.resolve()) if given else datasets.penn_treebank()


@pytest.fixture
def run():
    """Return `Commands`, which runs them. `race` then reports their peak memory."""
    (commands := Commands()).restart()
    yield commands
    commands.close()


@pytest.fixture
def race(benchmark, contender, request):
    """Return `race(case, call, judge, rounds)`, which times `call` and scores its result.

    With `rounds=None`, a first call decides how many more fit the budget, if any.
    """

    def time_it(name, call, judge=lambda result: {}, rounds=1):
        gc.collect()
        commands = request.getfixturevalue("run") if "run" in request.fixturenames else None
        with peak_memory(commands) as peaks:
            if rounds is None:
                started = time.perf_counter()
                result = call()
                seconds = time.perf_counter() - started
                rounds = 0 if seconds > 4 * BUDGET else min(MAX_ROUNDS, 3 + int(BUDGET / seconds))
            if rounds:
                benchmark.group = name
                result = benchmark.pedantic(call, rounds=rounds)
                seconds = benchmark.stats["median"]
        case, entry = entry_of(request.node)
        case.name = name
        scores = {score: float(value) for score, value in judge(result).items()}
        entry.times.append(seconds)
        entry.peaks += peaks
        entry.scores.append(scores)

    return time_it


@cache
def facts_of(threads):
    own = {kind: path.name for kind, path in datasets.OWN.items() if path}
    credits = {f"{name}:": credit for name, credit in datasets.CREDITS.items()}
    return report.setting(threads) | own | {"data": credits}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Write the report after every contender, so that a run that dies keeps what it measured."""
    outcome, option = (yield), item.config.getoption
    if cases := list(item.config.stash[CASES].values()):
        report.write(option("out"), cases, facts_of(option("threads")))
    return outcome


def pytest_terminal_summary(terminalreporter, config):
    if not (cases := list(config.stash[CASES].values())):
        return
    folder, facts = config.getoption("out"), facts_of(config.getoption("threads"))
    terminalreporter.section("fastml and its peers")
    for line in report.table(cases, facts):
        terminalreporter.write_line(line)
    draw(cases, facts, folder / "speed.svg")
    terminalreporter.write_line(f"\nThe table, the JSON and the chart are in {folder}.")
