"""An estimator's parameters and attributes, as a model file's JSON and arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CSR_PARTS = ("data", "indices", "indptr")


def encode(name: str, value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return a value as JSON, in which an object says how to make what JSON cannot hold."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [encode(f"{name}.{i}", item, arrays) for i, item in enumerate(value)]
    if isinstance(value, dict):
        return {"dict": {key: encode(f"{name}.{key}", item, arrays) for key, item in value.items()}}
    if isinstance(value, np.random.RandomState):
        return {"random": encode(name, value.get_state(legacy=False), arrays)}
    if hasattr(value, "tocsr"):
        from scipy import sparse

        parts = [getattr(value.tocsr(), part) for part in CSR_PARTS]
        kind = "csr_matrix" if isinstance(value, sparse.spmatrix) else "csr_array"
        return {kind: encode(name, [parts, value.shape], arrays)}
    if not hasattr(value, "__array__"):
        raise ValueError(f"{name} is {value!r:.60}, and a model file holds no code; use pickle")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return {"objects": encode(name, array.tolist(), arrays)}
    arrays[name] = array
    return {"array": name}


def decode(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Undo `encode`."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "dict":
        return {key: decode(item, arrays) for key, item in content.items()}
    content = decode(content, arrays)
    if kind == "objects":
        return np.array(content, object)
    if kind == "random":
        if not 0 <= content["state"].get("pos", 0) <= len(content["state"]["key"]):
            raise ValueError("its random state is damaged")
        random = np.random.RandomState()
        random.set_state(content)
        return random
    from scipy import sparse

    make = {"csr_matrix": sparse.csr_matrix, "csr_array": sparse.csr_array}[kind]
    matrix = make(tuple(content[0]), tuple(content[1]))
    matrix.check_format()
    return matrix
