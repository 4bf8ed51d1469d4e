"""PCA, the truncated SVD and low-rank pictures."""

from fastml.decomposition.images import CompressedImage, compress_image
from fastml.decomposition.pca import PCA
from fastml.decomposition.svd import TruncatedSVD, truncated_svd

__all__ = ["PCA", "CompressedImage", "TruncatedSVD", "compress_image", "truncated_svd"]
