"""Low-rank copies of pictures."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, require_finite
from fastml._runtime.checks import check_int, check_positive
from fastml._runtime.inputs import as_matrix, parameters
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml._runtime.threads import count_jobs
from fastml.decomposition.counts import count_for_share
from fastml.decomposition.pictures import pixels_of, read_picture
from fastml.decomposition.solver import Problem, Solution, solving

MAX_CHANNELS = 4
FIRST_RANK = 64  # to try for an energy


class CompressedImage(Persistent):
    """Each channel of a picture as `U[c] * s[c] @ Vt[c]`. `compress_image` makes one.

    Attributes
    ----------
    U, s, Vt : arrays of shape (channels, height, rank), (channels, rank), (channels, rank, width)
        The vectors are float16 for 8-bit pictures, and otherwise float32.
    shape, dtype
        The picture's.
    energy : float
        The share of the pixels' squares that the factors hold.
    psnr : float
        Of `reconstruct()` against the picture, in decibels; infinite if they are the same.
    """

    def __init__(
        self, U: NDArray[Any], s: Doubles, Vt: NDArray[Any], shape: tuple[int, ...], dtype: Any
    ) -> None:
        self.U, self.s, self.Vt, self.shape, self.dtype = U, s, Vt, shape, np.dtype(dtype)
        self.energy = self.psnr = math.nan

    @property
    def rank(self) -> int:
        """The singular values kept of each channel."""
        return int(self.s.shape[1])

    @property
    def nbytes(self) -> int:
        """The factors' size. A saved file has under a kilobyte more."""
        return int(self.U.nbytes + self.s.nbytes + self.Vt.nbytes)

    @property
    def ratio(self) -> float:
        """The raw pixels' bytes over the factors'. Below 1, the factors are the larger."""
        return math.prod(self.shape) * int(self.dtype.itemsize) / self.nbytes

    def reconstruct(self) -> NDArray[Any]:
        """Return the picture that the factors stand for, in the original's shape and type."""
        out = np.empty((*self.shape[:2], len(self.s)), self.dtype)
        work = np.float32 if self.dtype.itemsize == 1 else np.float64
        for c, (U, s, Vt) in enumerate(zip(self.U, self.s, self.Vt, strict=True)):
            channel = (U.astype(work) * s.astype(work)) @ Vt.astype(work)
            if self.dtype.kind != "f":
                limits = np.iinfo(self.dtype)
                channel.clip(limits.min, limits.max, out=channel).round(out=channel)
            out[..., c] = channel
        return out.reshape(self.shape)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.shape))
        facts = f"rank {self.rank}, ratio {self.ratio:.2f}, PSNR {self.psnr:.1f} dB"
        return f"CompressedImage<{size}, {facts}>"

    def _state(self) -> State:
        facts = {"has_channels": len(self.shape) == 3, "dtype": self.dtype.name}
        facts |= {"energy": self.energy, "psnr": self.psnr}
        return State(facts, {"U": self.U, "s": self.s, "Vt": self.Vt})

    def _restore(self, state: State) -> None:
        saved, s = state.parameters, state.array("s", np.float64, None, None)
        kind, dtype = state.arrays["U"].dtype.type, np.dtype(saved["dtype"])
        U = state.array("U", kind, len(s), None, s.shape[1])
        Vt = state.array("Vt", kind, len(s), s.shape[1], None)
        if (
            dtype.kind not in "iuf"
            or not (U.size and Vt.size)
            or (len(s) > 1 > saved["has_channels"])
        ):
            raise ValueError("its factors are not those of a picture")
        shape = (U.shape[1], Vt.shape[2], len(s))[: 2 + bool(saved["has_channels"])]
        CompressedImage.__init__(self, U, s, Vt, shape, dtype)
        self.energy, self.psnr = float(saved["energy"]), float(saved["psnr"])

    @staticmethod
    def _blank() -> "CompressedImage":
        return CompressedImage(
            np.ones((1, 1, 1)), np.ones((1, 1)), np.ones((1, 1, 1)), (1, 1), "u1"
        )


def as_pixels(given: Any) -> NDArray[Any]:
    if isinstance(given, str | os.PathLike):
        return read_picture(given)[0]
    pixels = pixels_of(given) if hasattr(given, "getbands") else np.asarray(given)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * np.uint8(255)
    is_shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= MAX_CHANNELS)
    if not (is_shaped and pixels.size and pixels.dtype.kind in "iuf"):
        raise ValueError(
            "a picture is numbers of shape (height, width) or (height, width, up to 4 channels), "
            f"not {pixels.dtype} of shape {pixels.shape}"
        )
    return pixels


def psnr_of(pixels: NDArray[Any], copy: NDArray[Any]) -> float:
    """The peak is the type's for 8 and 16 bits, else the first of 1, 255 and 65,535 to serve."""
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        peak = float(np.iinfo(pixels.dtype).max)
    else:
        largest = max(float(pixels.max()), -float(pixels.min()))
        peak = next((usual for usual in (1, 255, 65535) if largest <= usual), largest)
    errors = np.subtract(pixels, copy, dtype=np.float32 if pixels.itemsize == 1 else float) / peak
    square = float(np.square(errors, out=errors).mean(dtype=np.float64))
    return -10 * math.log10(square) if square else math.inf


def _squares(found: list[Solution]) -> tuple[Doubles, float]:
    """Return the channels' squares at each rank and in all, at the largest channel's scale."""
    shares = [(min(own.scale for own in found) / each.scale) ** 2 for each in found]
    total = sum(share * each.total for share, each in zip(shares, found, strict=True))
    return np.array(shares) @ np.array([each.values**2 for each in found]), total


def compress_image(
    pixels: Any, rank: int | None = None, energy: float | None = None, *, n_jobs: int | None = None
) -> CompressedImage:
    """Return the best copy of a picture in which each channel has a low rank.

    Parameters
    ----------
    pixels : array of shape (height, width) or (height, width, channels), Pillow image or path
    rank : int, optional
    energy : float, optional
        Instead of a rank: take the lowest that keeps over this share of the pixels' squares.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Examples
    --------
    >>> import numpy as np
    >>> from fastml import compress_image
    >>> compress_image(np.full((60, 80), 200, np.uint8), energy=0.99)
    CompressedImage<60 x 80, rank 1, ratio 16.67, PSNR inf dB>
    """
    with parameters("compress_image"):
        if (rank is None) == (energy is None):
            raise TypeError("pass either rank or energy, and not both")
        if energy is not None and check_positive("energy", energy) > 1:
            raise ValueError(f"energy is a share, at most 1, not {energy}")
        rank, n_threads = None if rank is None else check_int("rank", rank, 1), count_jobs(n_jobs)
    pixels = as_pixels(pixels)
    most = min(pixels.shape[:2])
    if rank is not None and rank > most:
        raise ValueError(f"rank={rank} is more than a picture of shape {pixels.shape} has: {most}")
    channels = [as_matrix(plane) for plane in np.moveaxis(np.atleast_3d(pixels), 2, 0)]
    for channel in channels if pixels.dtype.kind == "f" else ():
        require_finite(channel, "picture")
    with solving(n_threads):
        k = rank or min(most, FIRST_RANK)
        while True:
            found = [Problem(each, False, n_threads).solve(k, True) for each in channels]
            squares, total = _squares(found)
            wanted = rank or count_for_share(min(energy or 1, 1 - 1e-14), np.sqrt(squares), total)
            if wanted <= k or k == most:
                break
            k = most if 16 * k > most else 4 * k
        k, stored = min(wanted, k), np.float16 if pixels.itemsize == 1 else np.float32
        small = CompressedImage(
            np.array([np.asarray(each.left)[:, :k] for each in found], stored),
            np.array([each.values[:k] / each.scale for each in found]),
            np.array([each.right[:, :k].T for each in found], stored),
            pixels.shape,
            pixels.dtype.newbyteorder("="),
        )
        small.energy = min(1.0, float(squares[:k].sum() / total)) if total else 1.0
        small.psnr = psnr_of(pixels, small.reconstruct())
    return small
