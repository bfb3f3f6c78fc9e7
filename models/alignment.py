"""Turns one day's vectors to face another's, and measures how far they still differ."""

import numpy as np
from scipy.linalg import orthogonal_procrustes

from eges.core.arrays import Floats, Ints, unit

_FREQUENT_SHARE = 0.1


def rotation(ours: Floats, theirs: Floats, events: Ints) -> Floats:
    """The orthogonal R that brings `ours @ R` nearest. It changes no cosine and no product.

    A frequent item's vector is the better known and the more used, so it counts for more.
    """
    weighted = unit(ours.astype(np.float64)) * np.sqrt(1 + events)[:, None]
    matrix: Floats = orthogonal_procrustes(weighted, unit(theirs.astype(np.float64)))[0]
    return matrix.astype(np.float32)


def drift(ours: Floats, theirs: Floats, events: Ints) -> dict[str, float | list[float]]:
    """The cosines between each item's two vectors."""
    cosines = np.vecdot(unit(ours), unit(theirs)).astype(np.float64)
    is_frequent = events >= np.quantile(events, 1 - _FREQUENT_SHARE)
    return {
        "median_cosine": round(float(np.median(cosines)), 4),
        "frequent_median_cosine": round(float(np.median(cosines[is_frequent])), 4),
        "cosine_deciles": np.quantile(cosines, np.linspace(0, 1, 11)).round(4).tolist(),
    }
