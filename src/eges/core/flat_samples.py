"""Tiles as one row for each (target + side information, context, label) sample."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from eges.core import storage
from eges.core.errors import EgesError
from eges.core.fields import ABSENT
from eges.core.tiles import NEGATIVE, NO_SAMPLE, POSITIVE, Tiles

_TILES_AT_ONCE = 2048


def flatten(
    samples_folder: str, graph_folder: str, names: Sequence[str], negatives: int
) -> pa.RecordBatchReader:
    if not storage.exists(f"{samples_folder}/samples"):
        raise EgesError(f"The samples in {samples_folder} have been deleted. Run that day again.")
    ids = storage.read_table(f"{graph_folder}/items", ["item_id"])["item_id"].combine_chunks()
    values = storage.read_table(f"{graph_folder}/side_values")["value"].combine_chunks()
    schema = pa.schema(
        [
            ("target", pa.string()),
            *((f"target_{name}", pa.list_(pa.string())) for name in names),
            ("context", pa.string()),
            ("label", pa.int8()),
            ("weight", pa.float32()),
        ]
    )

    def batches() -> Iterator[pa.RecordBatch]:
        for shard in storage.read_parts(f"{samples_folder}/samples"):
            for batch in shard.to_batches(_TILES_AT_ONCE):
                columns = _columns(Tiles.from_arrow(batch), ids, values, negatives)
                yield pa.record_batch(columns, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _columns(tiles: Tiles, ids: pa.Array, values: pa.Array, negatives: int) -> list[pa.Array]:
    tile, target, context = np.nonzero(tiles.labels != NO_SAMPLE)
    labels = tiles.labels[tile, target, context]
    positives, drawn = ((tiles.labels == n).sum(axis=2)[tile, target] for n in (POSITIVE, NEGATIVE))
    weights = np.where(labels == POSITIVE, 1, negatives * positives / np.maximum(drawn, 1))
    sides = []
    for side in tiles.sides:
        codes = side[tile, target]
        offsets = np.append(0, np.cumsum((codes != ABSENT).sum(axis=1)))
        sides.append(pa.ListArray.from_arrays(offsets, values.take(codes[codes != ABSENT])))
    ends = ids.take(tiles.targets[tile, target]), ids.take(tiles.contexts[tile, context])
    return [ends[0], *sides, ends[1], pa.array(labels), pa.array(weights, pa.float32())]
