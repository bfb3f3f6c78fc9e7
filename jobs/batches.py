"""Streams stored tiles as stacks of batches, reading ahead of the trainer in bounded memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

from eges.core import storage
from eges.core.arrays import Ints
from eges.core.fields import ABSENT
from eges.core.tiles import Tiles

Value = TypeVar("Value")


def read_stacks(folder: str, sides: bool, steps: int, batch_tiles: int) -> Iterator[Tiles]:
    """Tiles whose arrays are shaped [steps, batch_tiles, ...]. The last stack is padded."""
    size = steps * batch_tiles

    def stacked(array: Ints) -> Ints:
        if len(array) < size:  # ABSENT is also the label for "no sample"
            padding = np.full((size - len(array), *array.shape[1:]), ABSENT, array.dtype)
            array = np.concatenate([array, padding])
        return array.reshape(steps, batch_tiles, *array.shape[1:])

    columns = None if sides else ["target", "context", "label"]
    for table in _regroup(_ahead(storage.read_parts(folder, columns)), size):
        yield Tiles.from_arrow(table.combine_chunks().to_batches()[0]).map(stacked)


def _regroup(tables: Iterator[pa.Table], size: int) -> Iterator[pa.Table]:
    waiting = next(tables)
    while True:
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]
        if (table := next(tables, None)) is None:
            break
        waiting = pa.concat_tables([waiting, table])
    if len(waiting):
        yield waiting


def _ahead(values: Iterator[Value]) -> Iterator[Value]:
    """Prepares the next value on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, values, None)
        while (value := coming.result()) is not None:
            coming = pool.submit(next, values, None)
            yield value
