"""The map from the trained space to the published one, which a new item's vector must follow."""

from typing import NamedTuple, Self

import pyarrow as pa

from eges.core.arrays import Floats, to_lists, to_matrix, unit


class Projection(NamedTuple):
    centre: Floats  # [dim]
    matrix: Floats  # [dim, dim]
    height: float  # a cold item's last coordinate, which the matrix leaves free

    def apply(self, vectors: Floats) -> Floats:
        return lift(unit((unit(vectors) - self.centre) @ self.matrix), self.height)

    def to_arrow(self) -> pa.Table:
        parts = {"centre": self.centre, "matrix": self.matrix}
        lists = {name: to_lists(values.reshape(1, -1)) for name, values in parts.items()}
        return pa.table(lists | {"height": [float(self.height)]})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        centre, matrix = (to_matrix(table[name])[0] for name in ("centre", "matrix"))
        return cls(centre, matrix.reshape(len(centre), -1), table["height"][0].as_py())


def lift(vectors: Floats, heights: Floats | float) -> Floats:
    """Adds to the last coordinate and rescales. A row of zeros is no vector, and stays so."""
    lifted = vectors.copy()
    lifted[..., -1] += heights * vectors.any(axis=-1)
    return unit(lifted)
