"""What TensorBoard shows of a training run: its curves, and the vectors in the projector."""

import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from pyarrow import csv
from tensorflow.core.util.event_pb2 import Event

from eges.core import storage
from eges.core.arrays import Floats

log = logging.getLogger(__name__)

PROJECTOR_ITEMS = 10_000  # as many as its t-SNE takes
_FLUSH_SECONDS = 60
_PROJECTOR_CONFIG = b"""\
embeddings {
  tensor_name: "items"
  tensor_path: "vectors.tsv"
  metadata_path: "labels.tsv"
}
"""


class TrainingLog:
    """An object store cannot append, so each minute's events become a file of their own."""

    def __init__(self, folder: str) -> None:
        self._folder, self._files, self._flushed_at = folder, 0, time.monotonic()
        self._events: list[Event] = []

    def step(self, step: int, loss: float, pairs_per_second: float) -> None:
        self._add(step, {"train/loss": loss, "train/pairs_per_second": pairs_per_second})

    def validation(self, step: int, score: float) -> None:
        self._add(step, {"validation/score": score})

    def finish(self, labels: pa.Table, vectors: Floats) -> None:
        """`labels` has an item_id and a title for each vector, the most frequent item first."""
        self._flush()
        # Items without a vector have no direction, and one NaN would blank the whole projector.
        head = vectors[:PROJECTOR_ITEMS]
        rows = np.flatnonzero(head.any(axis=1) & np.isfinite(head).all(axis=1))
        if len(rows):
            self._write("vectors.tsv", _vector_lines(head[rows]))
            self._write("labels.tsv", _label_lines(labels.take(rows)))
            self._write("projector_config.pbtxt", _PROJECTOR_CONFIG)

    def _add(self, step: int, scalars: dict[str, float]) -> None:
        values = [{"tag": tag, "simple_value": float(value)} for tag, value in scalars.items()]
        self._events.append(Event(wall_time=time.time(), step=step, summary={"value": values}))
        if time.monotonic() - self._flushed_at >= _FLUSH_SECONDS:
            self._flush()

    def _flush(self) -> None:
        events = [Event(wall_time=time.time(), file_version="brain.Event:2"), *self._events]
        self._events, self._flushed_at, self._files = [], time.monotonic(), self._files + 1
        with tempfile.TemporaryDirectory() as scratch:
            with tf.io.TFRecordWriter(f"{scratch}/events") as records:
                for event in events:
                    records.write(event.SerializeToString())
            name = f"events.out.tfevents.{int(time.time())}.{self._files:06d}"
            self._write(name, Path(scratch, "events").read_bytes())

    def _write(self, name: str, content: bytes) -> None:
        try:
            with storage.create(f"{self._folder}/{name}") as file:
                file.write(content)
        except OSError as error:  # not worth the loss of a training run
            log.warning("Cannot write TensorBoard's %s/%s: %s", self._folder, name, error)


def _vector_lines(vectors: Floats) -> bytes:
    table, text = (
        pa.table({str(n): one for n, one in enumerate(vectors.T)}),
        pa.BufferOutputStream(),
    )
    csv.write_csv(table, text, csv.WriteOptions(include_header=False, delimiter="\t"))
    return bytes(text.getvalue())


def _label_lines(labels: pa.Table) -> bytes:
    """The projector knows no quoting, and labels the dots by the first column."""
    columns = (pc.coalesce(labels["title"], labels["item_id"]), labels["item_id"])
    cells = (pc.replace_substring_regex(one, r"[\t\r\n]", " ").to_pylist() for one in columns)
    rows = [("title", "item_id"), *zip(*cells, strict=True)]
    return "".join(f"{title}\t{item_id}\n" for title, item_id in rows).encode()
