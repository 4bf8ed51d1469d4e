"""Draws users' text as it stands, in a font that has its characters."""

import itertools
import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from fastml._runtime.files import PathLike, local


@cache
def _characters(file: str) -> frozenset[str]:
    """Return none for a file that is no font, or one that cannot be drawn at any size."""
    try:
        font = get_font(file)
    except (OSError, RuntimeError):
        return frozenset()
    # Matplotlib's font of last resort has a box for every character.
    is_usable = font.scalable and not font.family_name.replace(" ", "").startswith("LastResort")
    return frozenset(map(chr, font.get_charmap()) if is_usable else ())


def _file_of(font: PathLike) -> str:
    if not os.path.isfile(file := local(font)):
        try:
            file = findfont(FontProperties(family=[file]), fallback_to_default=False)
        except ValueError:
            raise ValueError(f"font={file!r} is neither a file nor an installed font") from None
    if not _characters(file):
        raise ValueError(f"{file} is not a TrueType or OpenType font")
    return file


def _installed() -> Iterator[str]:
    plainest = sorted(
        fontManager.ttflist, key=lambda own: (own.style != "normal", own.weight != 400, own.fname)
    )
    # The bundled fonts for formulas keep symbols at letters' places.
    yield from (own.fname for own in plainest if not own.name.startswith(("cm", "STIX")))


def as_text(text: str, font: PathLike | None = None) -> dict[str, Any]:
    """Return the properties of a Matplotlib text that shows these characters.

    The font is the first to have them all: the one given, the default, or any that is installed.
    """
    needed, default = set(text) - {"\n"}, findfont(FontProperties())
    files = [default] if font is None else [_file_of(font), default]
    for file in itertools.chain(files, _installed()):
        if needed <= _characters(file):
            own = {} if file == default else {"fontproperties": FontProperties(fname=file)}
            return own | {"parse_math": False, "usetex": False}
    raise ValueError(
        f"no font has the characters of {text!r:.60}; pass font= the name or the file of one that "
        "does, such as Noto Sans CJK for Chinese"
    )
