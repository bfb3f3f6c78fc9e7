"""The map from the trained space to the published one, which a new item's vector must follow."""

from typing import NamedTuple, Self

import pyarrow as pa

from eges.core.arrays import Floats, to_lists, to_matrix, unit


class Projection(NamedTuple):
    centre: Floats  # [dim]
    matrix: Floats  # [dim, dim]
    rise: Floats  # [dim]; a cold item's popularity, along the one axis that the matrix leaves free

    def apply(self, vectors: Floats) -> Floats:
        return unit(unit((unit(vectors) - self.centre) @ self.matrix) + self.rise)

    def rotated(self, trained: Floats, published: Floats) -> "Projection":
        """The same map, once each of the two spaces has been rotated."""
        matrix = trained.T @ self.matrix @ published
        return Projection(self.centre @ trained, matrix, self.rise @ published)

    def to_arrow(self) -> pa.Table:
        return pa.table({name: to_lists(v.reshape(1, -1)) for name, v in self._asdict().items()})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        centre, matrix, rise = (to_matrix(table[name])[0] for name in cls._fields)
        return cls(centre, matrix.reshape(len(centre), -1), rise)
