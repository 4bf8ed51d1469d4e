import bz2
import errno
import lzma
import os
import stat

import pytest

from fastml._runtime.files import reading, replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")

    def fill_the_disk():
        with replacing(tmp_path / "file") as file:
            file.write(b"new")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"No space.*file"):
        fill_the_disk()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_permissions_are_ordinary_or_kept(tmp_path):
    (tmp_path / "ordinary").touch()
    (tmp_path / "private").touch(0o600)
    for name in "new", "private":
        with replacing(tmp_path / name):
            pass
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("target")
    with replacing(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new"


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(tmp_path / "pipe") as file:
            file.write(b"new")
        assert reader.read() == b"new"


@pytest.mark.parametrize(
    ("name", "message"), [("no/file", "does not exist"), (".", "not a folder")]
)
def test_an_impossible_target(tmp_path, name, message):
    with pytest.raises(OSError, match=message), replacing(tmp_path / name):
        pass


@pytest.mark.parametrize(("module", "name"), [(bz2, "in.bz2"), (lzma, "in.xz")])
def test_every_stream_of_an_archive_is_read_or_reported(tmp_path, module, name):
    def read(packed):
        (tmp_path / name).write_bytes(packed)
        with reading(tmp_path / name) as file:
            return file.read()

    text = b"some words\n" * 50_000
    stream = module.compress(text)
    assert read(stream + bytes(4) + module.compress(b"") + stream + bytes(1 << 20)) == 2 * text
    for damaged in b"?" + stream[1:], stream[:-1], stream[:2]:
        with pytest.raises(OSError, match=f"{name} is damaged"):
            read(stream + damaged)


def test_a_descriptor_is_written_where_it_stands(tmp_path):
    with open(tmp_path / "out", "wb", buffering=0) as shell:
        shell.write(b"head ")
        with replacing(f"/dev/fd/{shell.fileno()}") as file:
            file.write(b"ours")
        shell.write(b" tail")
    assert (tmp_path / "out").read_bytes() == b"head ours tail"
