"""Imports a peer, or marks it as missing in the report."""

from importlib import import_module
from types import ModuleType

import pytest

import fastml


def peer(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        pytest.skip(f"missing: {error}")


def library(contender: str, family: str) -> ModuleType:
    """Return the module that has a contender's classes, such as scikit-learn's `cluster`."""
    if contender.startswith("fastml"):
        return fastml
    package = {"intelex": "sklearnex", "gensim": "gensim", "dask-ml": "dask_ml"}
    return peer(f"{package.get(contender.partition(',')[0], 'sklearn')}.{family}")
