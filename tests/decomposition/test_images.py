import numpy as np
import png
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fastml
from fastml import compress_image
from fastml.cli import main
from fastml.decomposition.pictures import read_picture

from .data import graded

PHOTO = np.dstack([(graded(70, 90, seed) * 20 + 128).clip(0, 255) for seed in range(4)]).astype(
    "u1"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        result = CliRunner().invoke(main, ["compress", *line.split()], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run


@pytest.mark.parametrize(
    ("pixels", "peak"),
    [
        (PHOTO[..., 0], 255),
        (PHOTO[..., :3], 255),
        (PHOTO * np.uint16(257), 65535),
        (PHOTO / 255, 1),
    ],
)
def test_each_channel_is_its_best_low_rank_copy(pixels, peak, tmp_path):
    small = compress_image(pixels, rank=9)
    U, s, Vt = np.linalg.svd(np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(float))
    best = np.moveaxis((U[..., :9] * s[:, None, :9]) @ Vt[:, :9], 0, 2).reshape(pixels.shape)
    copy = small.reconstruct()
    assert (copy.shape, copy.dtype) == (pixels.shape, pixels.dtype)
    assert_allclose(copy, best if peak == 1 else best.clip(0, peak), atol=0.8 if peak > 1 else 1e-6)
    assert small.psnr == pytest.approx(10 * np.log10(peak**2 / ((copy - 1.0 * pixels) ** 2).mean()))
    assert small.energy == pytest.approx((s[:, :9] ** 2).sum() / (s**2).sum())
    small.save(tmp_path / "small")
    assert 0 < (tmp_path / "small").stat().st_size - pixels.nbytes / small.ratio < 1000
    loaded = fastml.load(tmp_path / "small")
    assert (repr(loaded), loaded.energy) == (repr(small), small.energy)
    assert_array_equal(loaded.reconstruct(), copy)


@pytest.mark.parametrize("energy", [0.5, 0.99, 0.999, 0.999999])
def test_an_energy_takes_the_lowest_rank_that_keeps_it(energy):
    small = compress_image(PHOTO, energy=energy)
    assert small.energy > energy
    assert small.rank == 1 or compress_image(PHOTO, small.rank - 1).energy <= energy


def test_all_the_energy_and_a_black_picture():
    assert_array_equal(compress_image(PHOTO, energy=1).reconstruct(), PHOTO)
    black = compress_image(np.zeros((4, 5), bool), energy=0.9)
    assert (black.rank, black.psnr, black.reconstruct().any()) == (1, np.inf, False)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "transparent P"])
def test_png_modes_come_back(run, mode):
    image = (
        Image.fromarray(PHOTO).convert("RGB" if mode == "P" else "RGBA").convert(mode.split()[-1])
    )
    image.save("in.png")
    assert "Rank 70" in run("in.png out.png -rank 70")
    assert_array_equal(Image.open("out.png").convert("RGBA"), Image.open("in.png").convert("RGBA"))


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_sixteen_bits_are_kept(run, mode):
    pixels = np.random.default_rng(0).integers(0, 65536, (6, 7 * len(mode)), np.uint16)
    png.from_array(pixels, f"{mode};16").save("in.png")
    run("in.png small.fastml -energy 1")
    run("small.fastml out.png")
    with open("out.png", "rb") as file:
        assert_array_equal(list(png.Reader(file=file).read()[2]), pixels)


def test_a_jpeg_is_turned_upright(run):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(PHOTO[..., :3]).save("in.jpg", exif=turned)
    run("in.jpg out.JPEG -rank 5")
    assert read_picture("out.JPEG")[0].shape == compress_image("in.jpg", 5).shape == (90, 70, 3)


def test_mistakes_on_the_command_line(run, tmp_path):
    Image.fromarray(PHOTO).save("in.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "in.png").read_bytes()[:900])
    (tmp_path / "text.png").write_text("hello")
    Image.fromarray(PHOTO).save("film.png", save_all=True, append_images=[Image.fromarray(~PHOTO)])
    for line, message in {
        "in.png out.png": "either -rank or -energy",
        "in.png in.png -rank 1": "would replace",
        "in.png out.jpg -rank 1": "JPEG has no alpha",
        "in.png out.gif -rank 1": ".png or .jpg",
        "in.png out.png -rank 71": "rank=71 is more",
        "cut.png out.png -rank 1": "cannot read cut.png",
        "text.png out.png -rank 1": "not a PNG",
        "film.png out.png -rank 1": "2 frames",
        "none.png out.png -rank 1": "No such file",
    }.items():
        assert message in run(line, fails=True)
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("pixels", "how", "message"),
    [
        (PHOTO, {}, "either rank or energy"),
        (PHOTO, {"energy": 99}, "at most 1"),
        (PHOTO, {"rank": 0}, "at least 1"),
        (PHOTO.T, {"rank": 1}, "up to 4 channels"),
        ([[1, np.nan]], {"rank": 1}, "NaN, first at row 0, column 1"),
    ],
)
def test_bad_input(pixels, how, message):
    with pytest.raises(ValueError, match=message):
        compress_image(pixels, **how)


def test_a_deep_png_with_significant_bits_a_turn_and_a_clear_colour(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 65536, (2, 5, 3), np.uint16)
    png.from_array(pixels.reshape(2, -1), "RGB;16").save(tmp_path / "in.png")
    header, *rest = png.Reader(bytes=(tmp_path / "in.png").read_bytes()).chunks()
    turned = Image.Exif()
    turned[0x0112] = 6
    extras = (b"sBIT", b"\x0c" * 3), (b"tRNS", pixels[0, 0].astype(">u2").tobytes())
    with open(tmp_path / "in.png", "wb") as file:
        png.write_chunks(file, [header, *extras, (b"eXIf", turned.tobytes()[6:]), *rest])
    alpha = np.minimum(np.arange(10), 1).reshape(2, 5) * 65535
    assert_array_equal(
        read_picture(tmp_path / "in.png")[0], np.rot90(np.dstack([pixels, alpha]), -1)
    )
