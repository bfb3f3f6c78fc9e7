"""NumPy matrices as Arrow columns, and back."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Flags: TypeAlias = NDArray[np.bool_]


def to_lists(matrix: Floats | Ints) -> pa.Array:
    """One list for each row of the matrix."""
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def to_matrix(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """The inverse of `to_lists`."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    return np.asarray(column.flatten()).reshape(len(column), column.type.list_size)


def unit(vectors: Floats) -> Floats:
    """Rows scaled to length 1. Zero rows stay zero."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled
