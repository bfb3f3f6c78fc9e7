"""Nearest neighbours by cosine. The pipeline and the reader rank in the same way."""

import faiss
import numpy as np

from eges.core.arrays import Floats, Ints


def nearest(queries: Floats, rows: Ints, vectors: Floats, count: int) -> tuple[Ints, Floats]:
    """The best rows of `vectors` for each unit query, best first, and their cosines.

    `rows` gives each query's own row, which is never its neighbour.
    """
    count = min(count, len(vectors) - 1)
    scores, found = faiss.knn(queries, vectors, count + 1, faiss.METRIC_INNER_PRODUCT)
    # Where exact ties have pushed the query itself out of the list, the last one goes.
    keep = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, keep, axis=1), np.take_along_axis(scores, keep, axis=1)
