"""Reads and writes table files, through DuckDB."""

try:
    import duckdb  # noqa: F401
except ImportError:
    raise ImportError(
        "table files need the tables extra; in fastml's folder, run: pip install '.[tables]'"
    ) from None
