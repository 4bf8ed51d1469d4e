"""What the commands share: opening and checking their files, and where their messages go."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fastml._runtime.files import check_writable, is_compressed, is_same_file

if TYPE_CHECKING:
    from fastml import KeyedVectors

STDIN = "standard input"


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Raise before any work if an output cannot be written, or would replace another file."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        check_writable(output)
        for other in taken:
            if is_same_file(output, other):
                raise ValueError(f"the output {output} would replace {other}; name another file")
        taken.append(output)


def is_model_name(path: str) -> bool:
    """Tell whether an output is named as a model file is."""
    is_packed = is_compressed(path)
    is_model = (path.rpartition(".")[0] if is_packed else path).lower().endswith(".fastml")
    if is_model and is_packed:
        raise ValueError("a model file is never compressed, so that it can be mapped")
    return is_model


@contextmanager
def standard_input() -> Iterator[str]:
    """Yield the path of a copy of standard input, which errors do not name."""
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="fastml-stdin-") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()

        def renamed(record: logging.LogRecord) -> bool:
            record.msg, record.args = record.getMessage().replace(copy.name, STDIN), None
            return True

        for handler in (handlers := list(logging.getLogger("fastml").handlers)):
            handler.addFilter(renamed)
        try:
            yield copy.name
        except Exception as error:
            if notes := getattr(error, "__notes__", None):
                notes[:] = [note.replace(copy.name, STDIN) for note in notes]
            elif copy.name in str(error):
                raise ValueError(str(error).replace(copy.name, STDIN)) from error
            raise
        finally:
            for handler in handlers:
                handler.removeFilter(renamed)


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
