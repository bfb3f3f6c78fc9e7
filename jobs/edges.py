"""Sessions become weighted edges, on the executors."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from eges.models.links import SessionEvents, link_sessions

# Weights are summed as integers, because a sum of floats depends on the order of its terms.
_WEIGHT_UNIT = 1e-7


def links(events: DataFrame, max_steps: int, directed: bool) -> DataFrame:
    """(session, source, target, units of weight) for each link in each session.

    `events` has session, time, item_id, item (its number), weight and in_window.
    """
    event = F.struct(
        F.unix_micros("time").alias("time"),
        # Orders a basket's items, differently in each basket and whatever their ids' order.
        F.xxhash64("session", "time", "item_id").alias("shuffle"),
        "item",
        "weight",
        "in_window",
    )
    sessions = events.groupBy("session").agg(F.sort_array(F.collect_list(event)).alias("events"))

    def link_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            flat = batch["events"].flatten()
            offsets = np.append(0, np.cumsum(batch["events"].value_lengths()))
            columns = (np.array(flat.field(n)) for n in ("item", "time", "weight", "in_window"))
            found = link_sessions(SessionEvents(offsets, *columns), max_steps, directed)
            units = np.maximum(np.rint(found.weights / _WEIGHT_UNIT), 1).astype(np.int64)
            yield pa.record_batch(
                [batch["session"].take(found.sessions), found.sources, found.targets, units],
                names=["session", "source", "target", "units"],
            )

    return sessions.where(F.size("events") > 1).mapInArrow(
        link_batches, "session long, source int, target int, units long"
    )


def count_edges(events: DataFrame, max_steps: int, directed: bool) -> DataFrame:
    """(source, target, weight). A two-way edge has a row for each direction."""
    pairs = links(events, max_steps, directed)
    if not directed:
        ends = F.least("source", "target"), F.greatest("source", "target")
        pairs = pairs.select(ends[0].alias("source"), ends[1].alias("target"), "units")
    edges = pairs.groupBy("source", "target").agg(
        (F.sum("units") / round(1 / _WEIGHT_UNIT)).alias("weight")
    )
    if directed:
        return edges
    reverse = F.struct(F.col("target").alias("source"), F.col("source").alias("target"))
    return edges.select(F.inline(F.array(F.struct("source", "target"), reverse)), "weight")
