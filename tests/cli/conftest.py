import shlex

import pytest
from click.testing import CliRunner

from fastml.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in the test's folder, and return its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False, **given):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **given)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run
