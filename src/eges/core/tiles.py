"""The sample format: one Parquet row is a tile of targets, contexts and the labels between them.

Storing samples as small matrices lets the trainer touch each table row once a token, not once a
pair. docs/samples.md describes the columns.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from eges.core.arrays import Ints, to_lists, to_matrix
from eges.core.fields import ABSENT, side_column

POSITIVE, NEGATIVE, NO_SAMPLE = 1, 0, ABSENT


class Tiles(NamedTuple):
    """T tiles of L targets and C contexts. Unused places hold `ABSENT` and have no sample."""

    targets: Ints  # [T, L] item numbers
    contexts: Ints  # [T, C] rows of the context table
    labels: Ints  # [T, L, C] int8
    sides: tuple[Ints, ...]  # for each field, [T, L, width] rows of the side table

    @classmethod
    def with_sides(cls, targets: Ints, contexts: Ints, labels: Ints, codes: Sequence[Ints]) -> Self:
        """Looks up the targets' side information in each field's codes."""
        sides = tuple(field[targets] for field in codes)
        for side in sides:
            side[targets == ABSENT] = ABSENT
        return cls(targets, contexts, labels, sides)

    def map(self, change: Callable[[Any], Any]) -> "Tiles":
        """Applies one change to every array."""
        sides = tuple(map(change, self.sides))
        return Tiles(change(self.targets), change(self.contexts), change(self.labels), sides)

    def to_arrow(self) -> pa.Table:
        count, length, contexts = self.labels.shape
        # One binary value a tile: a list of bytes costs several times as much to write and read.
        labels = pa.Array.from_buffers(
            pa.binary(length * contexts), count, [None, pa.py_buffer(self.labels)]
        )
        sides = {
            side_column(field): to_lists(side.reshape(count, length * side.shape[2]))
            for field, side in enumerate(self.sides)
        }
        columns = {"target": to_lists(self.targets), **sides, "context": to_lists(self.contexts)}
        return pa.table(columns | {"label": labels})

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        targets, contexts = to_matrix(batch["target"]), to_matrix(batch["context"])
        shape = (*targets.shape, contexts.shape[1])
        label = batch["label"]
        labels = np.ndarray(
            shape, np.int8, label.buffers()[1], label.offset * label.type.byte_width
        )
        sides = tuple(
            to_matrix(batch[side_column(field)]).reshape(*targets.shape, -1)
            for field in range(batch.num_columns - 3)
        )
        return cls(targets, contexts, labels, sides)
