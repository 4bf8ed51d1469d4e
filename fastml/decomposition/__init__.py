"""PCA, the truncated SVD and low-rank pictures. Only the estimators import scikit-learn."""

from typing import TYPE_CHECKING

from fastml._lazy import finder

__all__ = ["PCA", "CompressedImage", "TruncatedSVD", "compress_image", "truncated_svd"]

_HOMES = {
    "fastml.decomposition.images": ["CompressedImage", "compress_image"],
    "fastml.decomposition.pca": ["PCA"],
    "fastml.decomposition.svd": ["TruncatedSVD"],
    "fastml.decomposition.truncated": ["truncated_svd"],
}

if TYPE_CHECKING:
    from fastml.decomposition.images import CompressedImage, compress_image
    from fastml.decomposition.pca import PCA
    from fastml.decomposition.svd import TruncatedSVD
    from fastml.decomposition.truncated import truncated_svd
else:
    __getattr__ = finder(__name__, _HOMES)
