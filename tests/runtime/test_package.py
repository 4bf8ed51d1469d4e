import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastml
from fastml._runtime import progress
from fastml._runtime._dispatch import available_isas


def python(code, cwd, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_imports_are_lazy(tmp_path):
    code = "import fastml, sys; print('numpy' in sys.modules); fastml.Word2Vec; print(*sys.modules)"
    loaded = python(code, tmp_path).stdout.split()
    assert loaded[0] == "False"
    assert not {"sklearn", "scipy", "smart_open", "click", "tqdm"} & set(loaded)


def test_every_public_name_imports():
    assert all(hasattr(fastml, name) for name in fastml.__all__)


@pytest.mark.parametrize("name", available_isas())
def test_the_environment_picks_the_instruction_set(name, tmp_path):
    shown = python("import fastml; fastml.show_config()", tmp_path, FASTML_ISA=name.upper()).stdout
    assert f"instruction set: {name} " in shown


def test_an_unknown_instruction_set_lists_the_choices(tmp_path):
    error = python("from fastml import Word2Vec", tmp_path, FASTML_ISA="mmx").stderr
    assert f"choose from {available_isas()[0]}" in error


def test_an_unbuilt_checkout_says_what_to_run(tmp_path):
    source = Path(fastml.__file__).parent
    shutil.copytree(source, tmp_path / "fastml", ignore=shutil.ignore_patterns("*.so"))
    command = [sys.executable, "-S", "-E", "-c", "import fastml._runtime"]
    assert (
        "pip install -e ."
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )


def test_a_bar_shows_on_a_terminal_only(monkeypatch):
    monkeypatch.setattr(progress, "BAR_DELAY", 0)
    for is_terminal in True, False:
        stream = io.StringIO()
        stream.isatty = lambda is_terminal=is_terminal: is_terminal
        monkeypatch.setattr(sys, "stderr", stream)
        with progress.Progress("working", 10, "rows") as bar:
            bar.advance(5)
        assert ("working:  50%" in stream.getvalue()) == is_terminal


def test_only_the_estimators_import_scikit_learn(tmp_path):
    code = (
        "import sys, numpy as np; from fastml import Ratings, SVDRecommender, compress_image\n"
        "compress_image(np.eye(9), 2); SVDRecommender(1).fit(Ratings([1, 2], [3, 4]))\n"
        "print('sklearn' in sys.modules)"
    )
    assert python(code, tmp_path).stdout == "False\n"


def test_the_first_decomposition_has_the_bits_of_the_second(tmp_path):
    """It loads SciPy's BLAS half-way through, which must come under the limit too."""
    code = (
        "import fastml, numpy as np; X = np.random.default_rng(0).normal(size=(900, 500))\n"
        "a, b = (fastml.truncated_svd(X, 60, n_jobs=1)[2] for _ in 'ab'); print((a == b).all())"
    )
    assert python(code, tmp_path).stdout == "True\n"
