import threading

import pytest
from hypothesis import HealthCheck, settings

from fastml._runtime import _dispatch

from .corpora import topic_sentences, write_lines

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=15)  # for emulators
settings.load_profile("seeded")


@pytest.fixture(params=_dispatch.available_isas())
def isa(request):
    """Run the test on each instruction set that this machine has."""
    before = _dispatch.active_isa()
    _dispatch.use_isa(request.param)
    yield request.param
    _dispatch.use_isa(before)


@pytest.fixture(autouse=True)
def no_worker_outlives_its_call():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name == "fastml"]


@pytest.fixture(scope="session")
def sentences():
    return topic_sentences()


@pytest.fixture
def corpus_file(sentences, tmp_path):
    return write_lines(tmp_path / "corpus.txt", sentences)
