"""The map from the trained space to the published one, which a new item's vector must follow."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from eges.core.arrays import Floats, to_lists, to_matrix, unit


class Projection(NamedTuple):
    centre: Floats  # [dim]
    matrix: Floats  # [dim, dim]

    def apply(self, vectors: Floats) -> Floats:
        return unit((unit(vectors) - self.centre) @ self.matrix)

    def to_arrow(self) -> pa.Table:
        rows = {"row": np.arange(len(self.centre), dtype=np.int32), "centre": self.centre}
        return pa.table(rows | {"matrix": to_lists(np.ascontiguousarray(self.matrix))})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        return cls(table["centre"].to_numpy(), to_matrix(table["matrix"]))
