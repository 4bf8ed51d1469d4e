"""What every algorithm stands on: threads, CPU dispatch, memory, progress and files."""

from importlib.util import find_spec
from pathlib import Path

if find_spec("fastml._runtime._dispatch") is None:
    raise ImportError(
        f"fastml's compiled modules are not built in {Path(__file__).parents[2]}. Run "
        "`pip install -e .` there, or start Python in another folder to use an installed copy."
    )
