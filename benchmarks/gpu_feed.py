"""How many pairs a second the trainer's reader can supply, when nothing else takes time.

    .venv/bin/python benchmarks/gpu_feed.py FOLDER

It stores gpu_export.py's tiles as the `samples` stage would, and reads them from the page cache.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from gpu_workload import KINDS, Workload, median_seconds

from eges.core import storage
from eges.core.tiles import POSITIVE, Tiles
from eges.jobs.batches import read_stacks

SHARDS, SHARD_TILES, STEPS, BATCH_TILES = 64, 30_000, 32, 2048


def reading_seconds(samples: str, sides: bool) -> float:
    return median_seconds(lambda: all(read_stacks(samples, sides, STEPS, BATCH_TILES)), repeats=3)


def main(folder: Path) -> None:
    *arrays, _ = Workload.load(folder).arguments("eges", 1, SHARD_TILES)
    shard = Tiles(*arrays[:3], tuple(arrays[3:])).map(lambda array: array[0])
    millions = SHARDS * np.count_nonzero(shard.labels == POSITIVE) / 1e6
    with tempfile.TemporaryDirectory() as samples:
        for number in range(SHARDS):
            storage.write_table(samples, shard.to_arrow(), number, codec="lz4")
        for kind in KINDS:
            speed = millions / reading_seconds(samples, sides=kind == "eges")
            print(f"{kind}: {speed:.0f} M pairs a second on {pa.cpu_count()} cores")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
