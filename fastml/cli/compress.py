"""`fastml compress`: a low-rank copy of a picture."""

import os

import click

from fastml.cli.flags import POSITIVE, flag


@click.command(no_args_is_help=True)
@click.argument("picture")
@click.argument("output")
@flag("rank", POSITIVE, None, "Singular values to keep of each channel.")
@flag("energy", click.FloatRange(0, 1, min_open=True), None, "Or the share of their squares.")
@flag("threads", POSITIVE, None, "[default: every core]")
def compress(
    picture: str, output: str, rank: int | None, energy: float | None, threads: int | None
) -> None:
    """Write a low-rank copy of a PNG or JPEG file: as a picture, or as factors in a .fastml file.

    \b
    fastml compress photo.jpg photo.fastml -rank 50
    fastml compress photo.fastml copy.png
    """
    from fastml._runtime.model_file import is_model_file
    from fastml.cli.common import check_outputs
    from fastml.decomposition.images import CompressedImage, compress_image
    from fastml.decomposition.pictures import format_for, read_picture, write_picture

    check_outputs([output], [picture])
    keeps_factors, profile = output.lower().endswith(".fastml"), None
    if is_model_file(picture):
        if rank or energy:
            raise click.UsageError("Saved factors keep their rank; leave out -rank and -energy.")
        small = CompressedImage.load(picture)
    else:
        if (rank is None) == (energy is None):
            raise click.UsageError("Give either -rank or -energy.")
        pixels, profile = read_picture(picture)
        if not keeps_factors:
            format_for(output, pixels)
        small = compress_image(pixels, rank, energy, n_jobs=threads)
    if keeps_factors:
        small.save(output)
    else:
        write_picture(output, small.reconstruct(), profile)
    click.echo(
        f"Rank {small.rank} keeps {small.energy:.2%} of the energy; PSNR {small.psnr:.1f} dB. "
        f"The raw pixels are {small.ratio:.2f} times the factors' {small.nbytes:,} bytes. "
        f"{output} has {os.path.getsize(output):,} bytes."
    )
