"""Streams stored tiles as stacks of batches, reading ahead of the trainer in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

from eges.core import storage
from eges.core.arrays import Ints
from eges.core.fields import ABSENT
from eges.core.tiles import Tiles

Source = TypeVar("Source")
Value = TypeVar("Value")

_MAX_READERS = 8  # enough to keep up with a GPU


def read_stacks(folder: str, sides: bool, steps: int, batch_tiles: int) -> Iterator[Tiles]:
    """Tiles whose arrays are shaped [steps, batch_tiles, ...]. The last stack is padded."""
    size = steps * batch_tiles
    columns = None if sides else ["target", "context", "label"]

    def read(location: str) -> pa.Table:
        return storage.open_parquet(location).read(columns, use_threads=False)

    def stacked(array: Ints) -> Ints:
        if len(array) < size:  # ABSENT is also the label for "no sample"
            padding = np.full((size - len(array), *array.shape[1:]), ABSENT, array.dtype)
            array = np.concatenate([array, padding])
        return array.reshape(steps, batch_tiles, *array.shape[1:])

    def stack(table: pa.Table) -> Tiles:
        return Tiles.from_arrow(table.combine_chunks().to_batches()[0]).map(stacked)

    parts = storage.list_parts(folder)
    readers = min(max(pa.cpu_count() // 2, 1), _MAX_READERS)
    groups = _regroup(_ahead(read, parts, readers), size)
    # With few cores, another thread only takes time from the steps.
    return _ahead(stack, groups, 2) if readers > 1 else map(stack, groups)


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


def _ahead(
    work: Callable[[Source], Value], sources: Iterable[Source], threads: int
) -> Iterator[Value]:
    """`map`, which prepares the next values on other threads while the caller uses this one."""
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[Value]] = deque()
        for source in sources:
            coming.append(pool.submit(work, source))
            if len(coming) > threads:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)
