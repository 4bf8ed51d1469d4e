"""PCA, the truncated SVD and low-rank pictures. Only the estimators import scikit-learn."""

from typing import TYPE_CHECKING

from fastml._lazy import export

if TYPE_CHECKING:
    from fastml.decomposition.images import CompressedImage as CompressedImage
    from fastml.decomposition.images import compress_image as compress_image
    from fastml.decomposition.pca import PCA as PCA
    from fastml.decomposition.svd import TruncatedSVD as TruncatedSVD
    from fastml.decomposition.truncated import truncated_svd as truncated_svd
else:
    export(
        globals(),
        {
            "images": ["CompressedImage", "compress_image"],
            "pca": ["PCA"],
            "svd": ["TruncatedSVD"],
            "truncated": ["truncated_svd"],
        },
    )
