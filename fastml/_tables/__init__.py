"""Reads and writes table files, through DuckDB."""

from importlib.util import find_spec

if not find_spec("duckdb"):
    raise ImportError(
        "table files need the tables extra; in fastml's folder, run: pip install '.[tables]'"
    )
