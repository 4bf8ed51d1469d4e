"""What the commands share: opening and checking their files, and where their messages go."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fastml._runtime.files import check_writable, is_same_file

if TYPE_CHECKING:
    from fastml import KeyedVectors


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Raise before any work if an output cannot be written, or would replace another file."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        check_writable(output)
        for other in taken:
            if is_same_file(output, other):
                raise ValueError(f"the output {output} would replace {other}; name another file")
        taken.append(output)


@contextmanager
def reporting(verbose: bool) -> Iterator[None]:
    """Show progress as a bar on a terminal and as lines anywhere else, or not at all."""
    logger = logging.getLogger("fastml")
    handler, level = logging.StreamHandler(), logger.level
    logger.setLevel(logging.INFO if verbose else logging.WARNING)
    handler.setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def open_vectors(path: str, mmap: bool = False, **how: Any) -> "KeyedVectors":
    """Return the vectors of a vector file, read as `how` says, or of a saved model."""
    import fastml
    from fastml._runtime.model_file import is_model_file

    if not is_model_file(path):
        return fastml.KeyedVectors.load_word2vec_format(path, **how)
    model = fastml.load(path, mmap)
    wv = getattr(model, "wv", model)
    if not isinstance(wv, fastml.KeyedVectors):
        raise ValueError(f"{path} holds a {type(model).__name__}, which has no word vectors")
    limit = how.get("limit")
    return wv.vectors_for_all(wv.index_to_key[:limit], copy_vecattrs=True) if limit else wv
