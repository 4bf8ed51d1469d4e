"""A private DuckDB, which downloads nothing and leaves nothing behind."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fastml._runtime.threads import count_threads

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


class Database:
    """`folder` is for the files that it reads and writes. `errors` are those that it can raise."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self.errors: tuple[type[Exception], ...] = ()

    @cached_property
    def connection(self) -> "Connection":
        """Made on first use, because that takes longer than reading most plain files."""
        import duckdb

        self.errors = (duckdb.Error,)
        settings = {
            "autoinstall_known_extensions": "false",
            "autoload_known_extensions": "false",
            "threads": str(count_threads()),
            "temp_directory": str(self.folder / "spill"),
        }
        connection = self._stack.enter_context(duckdb.connect(config={**settings}))
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        return connection


@contextmanager
def database() -> Iterator[Database]:
    """Yield a database that lasts until the block ends."""
    # NFS keeps a deleted file in its folder while that file is mapped.
    temporary = tempfile.TemporaryDirectory(prefix="fastml-", ignore_cleanup_errors=True)
    with temporary as folder, ExitStack() as stack:
        try:
            yield Database(Path(folder), stack)
        except RuntimeError as error:
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            raise
