"""Exact search by inner product."""

import faiss

from eges.core.arrays import Floats, Ints


class Search:
    """Finds the nearest among some `rows` of a matrix."""

    def __init__(self, vectors: Floats, rows: Ints) -> None:
        self.rows = rows
        self.vectors = vectors if len(rows) == len(vectors) else vectors[rows]

    def nearest(self, queries: Floats, count: int) -> Ints:
        """[queries, count], best first; narrower if there are fewer rows."""
        found: Ints = self.rows[self.places(queries, min(count, len(self.rows)))]
        return found

    def places(self, queries: Floats, count: int) -> Ints:
        """The nearest, as places in `rows`. An index overrides this."""
        places: Ints = faiss.knn(queries, self.vectors, count, faiss.METRIC_INNER_PRODUCT)[1]
        return places
