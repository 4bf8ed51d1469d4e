"""The options, the `race` fixture and the closing table."""

import gc
import platform
from importlib.metadata import distributions, version
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import fastml
from fastml._runtime._dispatch import active_isa

from . import datasets
from .report import Run, table

PACKAGES = (
    "fastml",
    "numpy",
    "gensim",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "dask",
    "dask-ml",
    "dbscan",
    "implicit",
    "kenlm",
    "libmf",
    "scikit-surprise",
    "similaripy",
    "torch",
)
RUNS = pytest.StashKey[list[Run]]()


def is_installed(name):
    return any(distributions(name=name))


def pytest_addoption(parser):
    group = parser.getgroup("fastml")
    group.addoption("--corpus", type=Path, help="lower-case English, a sentence a line")
    group.addoption("--threads", type=int, default=2, help="threads for every contender")
    group.addoption("--seeds", type=int, default=3, help="runs of the cases that judge quality")


def pytest_configure(config):
    config.stash[RUNS] = []


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(1, metafunc.config.getoption("seeds") + 1))


def pytest_collection_modifyitems(items):
    """Put the contenders of one run next to each other, because a machine's speed drifts."""
    first_of = {}

    def place(item):
        params = getattr(getattr(item, "callspec", None), "params", {})
        others = str([value for name, value in params.items() if name != "contender"])
        return first_of.setdefault((item.originalname, others), len(first_of))

    items.sort(key=place)


@pytest.fixture(scope="session")
def threads(pytestconfig):
    return pytestconfig.getoption("threads")


@pytest.fixture
def equal_threads(threads):
    with threadpool_limits(threads), fastml.thread_limit(threads):
        yield


@pytest.fixture(scope="session")
def corpus(pytestconfig):
    given = pytestconfig.getoption("corpus")
    return datasets.plain_copy(given) if given else datasets.penn_treebank()


@pytest.fixture
def race(benchmark, contender, pytestconfig):
    """Return `race(case, call, judge, rounds)`, which times `call` and scores its result."""

    def run(case, call, judge=lambda result: {}, rounds=1):
        gc.collect()
        benchmark.group = case
        result = benchmark.pedantic(call, rounds=rounds)
        scores = judge(result)
        benchmark.extra_info.update(scores, contender=contender)
        if benchmark.stats:
            pytestconfig.stash[RUNS].append(Run(case, contender, benchmark.stats["median"], scores))

    return run


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("fastml and its peers")
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES if is_installed(name))
    machine = f"{platform.machine()}, {active_isa()}, {config.getoption('threads')} threads"
    given = f"corpus: {config.getoption('corpus') or 'penn_treebank'}"
    credits = [f"{name}: {credit}" for name, credit in datasets.CREDITS.items()]
    for line in [versions, machine, given, *credits, "", *table(config.stash[RUNS])]:
        terminalreporter.write_line(line)
