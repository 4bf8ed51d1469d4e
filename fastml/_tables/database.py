"""A private DuckDB, which downloads nothing and leaves nothing behind."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fastml._runtime.threads import count_threads

Database = duckdb.DuckDBPyConnection


@contextmanager
def database() -> Iterator[tuple[Database, Path]]:
    """Yield a connection, and a folder for the files that it reads and writes."""
    with tempfile.TemporaryDirectory(prefix="fastml-") as folder:
        settings = {
            "autoinstall_known_extensions": "false",
            "autoload_known_extensions": "false",
            "threads": str(count_threads()),
            "temp_directory": str(Path(folder, "spill")),
        }
        with duckdb.connect(config={**settings}) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            try:
                yield connection, Path(folder)
            except RuntimeError as error:
                if isinstance(error.__cause__, KeyboardInterrupt):
                    raise error.__cause__ from None
                raise
