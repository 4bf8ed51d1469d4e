"""Opens files to read, and writes them so that a failure never harms what was there before."""

import errno
import fcntl
import glob
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

PathLike = str | os.PathLike[str]

COMPRESSED = (".gz", ".bz2", ".xz")


def local(path: PathLike) -> str:
    """Return a path as a string, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"expected a file's path, not {type(path).__name__}")
    return os.path.expanduser(path)


def is_compressed(path: PathLike) -> bool:
    """Tell whether a file's name ends as an archive's does."""
    return os.fspath(path).lower().endswith(COMPRESSED)


def open_binary(path: PathLike) -> BinaryIO:
    """Open a file or URL to read, decompressing it as its name says."""
    name = local(path)
    if "://" not in name and not is_compressed(name):
        return open(name, "rb")  # importing smart_open takes as long as reading 20 MB
    import smart_open

    from fastml._runtime.archives import DECOMPRESSORS, Streams

    if (suffix := Path(name).suffix.lower()) in DECOMPRESSORS:
        packed = smart_open.open(name, "rb", compression="disable")
        return io.BufferedReader(Streams(packed, suffix))
    return smart_open.open(name, "rb")


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """As `open_binary`, and name the file in any error that reading it raises."""
    with open_binary(path) as file:
        try:
            if (
                is_compressed(path)
                and os.path.isfile(local(path))
                and not os.path.getsize(local(path))
            ):
                raise EOFError("it has no bytes")  # which gzip would take for no text
            yield file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise OSError(f"{os.fspath(path)} is damaged or unreadable: {error}") from error


def is_same_file(a: PathLike, b: PathLike) -> bool:
    """Tell whether writing one path would replace the other. Neither need exist."""
    a, b = local(a), local(b)
    if os.path.exists(a) and os.path.exists(b):
        return os.path.isfile(a) and os.path.samefile(a, b)
    return os.path.realpath(a) == os.path.realpath(b)


def is_stream(path: PathLike) -> bool:
    """Tell a pipe or a device, which has no size and may never answer, from a file."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _descriptor(name: str) -> int | None:
    """Return the open descriptor that an output names, such as 1 for /dev/stdout."""
    if match := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", name):
        return int(match[1])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


def check_writable(path: PathLike) -> None:
    """Raise now the error that writing `path` would raise after a long job."""
    name = local(path)
    if is_stream(name) or _descriptor(name) is not None:
        return
    target = Path(os.path.realpath(name))
    if target.is_dir() or name.endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, "The output must name a file, not a folder", name)
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The output's folder does not exist", name)
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "The output's folder is not writable", name)
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The output is a read-only file", name)


def remove_abandoned(path: PathLike) -> None:
    """Delete what a killed process left of its attempts to replace `path`."""
    target = Path(os.path.realpath(local(path)))
    for partial in target.parent.glob(f".{glob.escape(target.name[:40])}.*.partial"):
        with suppress(OSError), open(partial, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while its writer lives
            partial.unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a new file beside `path`, and rename it into place if the block succeeds."""
    check_writable(path)
    path = local(path)
    # Replacing or reopening the file behind a descriptor would lose what the shell has put there.
    descriptor = _descriptor(path)
    if is_stream(path) or descriptor is not None:
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            with suppress(OSError):  # a file system without locks
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if target.exists():
                import shutil

                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
            os.replace(partial, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def exporting(path: PathLike, append: bool = False) -> Iterator[BinaryIO]:
    """As `replacing`, compressing as the name says. `append` starts from the file's content."""
    path = local(path)
    with replacing(path) as file:
        if append and os.path.isfile(path) and _descriptor(path) is None:
            import shutil

            with open(path, "rb") as existing:
                shutil.copyfileobj(existing, file)
        if not is_compressed(path):
            yield file
            return
        from smart_open.compression import compression_wrapper

        # The compressor closes what it is given, and `replacing` still needs the file.
        file.flush()
        with (
            open(file.fileno(), "wb", closefd=False) as twin,
            compression_wrapper(twin, "wb", Path(path).suffix.lower()) as compressor,
        ):
            yield cast(BinaryIO, compressor)
