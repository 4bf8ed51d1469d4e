"""What every job on Dask shares. Dask schedules, moves and retries; nothing here does."""

try:
    import distributed  # noqa: F401
except ImportError:
    raise ImportError(
        "Dask input needs the dask extra; in fastml's folder, run: pip install '.[dask]'"
    ) from None
