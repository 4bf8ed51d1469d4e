"""Reads and writes picture files, without losing their depth or transparency."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import PathLike, local, replacing

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
JPEG_QUALITY = 95


def _libraries() -> tuple[Any, Any]:
    try:
        import PIL.Image
        import PIL.ImageOps
        import png
    except ImportError:
        raise ImportError(
            "picture files need the images extra: in fastml's folder, run pip install '.[images]'"
        ) from None
    return PIL, png


def pixels_of(image: Any) -> NDArray[Any]:
    """Return a Pillow image upright, as grey or RGB, with alpha if it has any transparency."""
    image = _libraries()[0].ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)
    if image.mode in ("I", "F"):
        return np.asarray(image)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return np.asarray(image.convert(mode + "A" * image.has_transparency_data))


def _deep_pixels(reader: Any, exif: bytes) -> NDArray[np.uint16]:
    """Read a 16-bit PNG of several channels, of which Pillow keeps only the high bytes."""
    width, height, rows, facts = reader.read()
    pixels = np.array(list(rows), np.uint16).reshape(height, width, facts["planes"])
    planes = list(np.moveaxis(pixels, 2, 0))
    if reader.transparent:
        planes.append((pixels != reader.transparent).any(axis=2) * np.uint16(65535))
    images = list(map(_libraries()[0].Image.fromarray, planes))
    for image in images:
        image.info["exif"] = exif
    return np.dstack(list(map(pixels_of, images)))


def read_picture(path: PathLike) -> tuple[NDArray[Any], bytes | None]:
    """Return a file's pixels, and its colour profile if that suits them."""
    (pillow, png), name = _libraries(), local(path)
    with open(name, "rb") as file:
        try:
            with pillow.Image.open(file) as image:
                if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
                    raise ValueError(f"it has {image.n_frames} frames; save the one you want")
                profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
                if image.format != "PNG":
                    return pixels_of(image), profile
                pixels, exif = pixels_of(image), image.getexif().tobytes()
            file.seek(0)
            reader = png.Reader(file=file)
            reader.preamble()
            if reader.bitdepth == 16 and (reader.planes > 1 or reader.transparent):
                pixels = _deep_pixels(reader, exif)
            return pixels, profile
        except (
            OSError,
            ValueError,
            SyntaxError,
            png.Error,
            pillow.Image.DecompressionBombError,
        ) as error:
            is_unknown = isinstance(error, pillow.UnidentifiedImageError)
            cause = "it is not a PNG, JPEG or other known picture" if is_unknown else error
            raise ValueError(f"cannot read {name}: {cause}") from None


def format_for(path: PathLike, pixels: NDArray[Any]) -> str:
    """Return the format that a file's name asks for, or raise if it cannot hold such pixels."""
    kind = FORMATS.get(Path(path).suffix.lower())
    if kind is None or pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"cannot write {path}: a picture is .png or .jpg, of 8 or 16 bits")
    if kind == "JPEG" and (pixels.dtype != np.uint8 or pixels.shape[2:] in ((2,), (4,))):
        raise ValueError(f"cannot write {path}: JPEG has no alpha and only 8 bits; name a .png")
    return kind


def write_picture(path: PathLike, pixels: NDArray[Any], profile: bytes | None = None) -> None:
    """Write grey, grey and alpha, RGB or RGBA pixels."""
    (pillow, png), kind = _libraries(), format_for(path, pixels)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    with replacing(path) as file:
        if pixels.dtype == np.uint16 and pixels.ndim == 3:
            mode = {2: "LA", 3: "RGB", 4: "RGBA"}[pixels.shape[2]]
            png.from_array(pixels.reshape(len(pixels), -1), f"{mode};16").write(file)
        else:
            pillow.Image.fromarray(pixels).save(
                file, kind, quality=JPEG_QUALITY, icc_profile=profile
            )
