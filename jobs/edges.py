"""Sessions become weighted edges, on the executors."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from eges.models.links import SessionEvents, link_sessions

# Weights are summed as integers, because a sum of floats depends on the order of its terms.
_WEIGHT_UNIT = 1e-7


def gather_sessions(events: DataFrame) -> DataFrame:
    """(session, events), for the sessions that have several.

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
    return sessions.where(F.size("events") > 1)


def unpack(lists: pa.Array) -> SessionEvents:
    """The `events` column of `gather_sessions`, for the linking kernel."""
    flat, offsets = lists.flatten(), np.append(0, np.cumsum(lists.value_lengths()))
    columns = (np.array(flat.field(name)) for name in ("item", "time", "weight", "in_window"))
    return SessionEvents(offsets, *columns)


def links(events: DataFrame, max_steps: int, directed: bool) -> DataFrame:
    """(source, target, units of weight) for each link in each session."""

    def link_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            found = link_sessions(unpack(batch["events"]), max_steps, directed)
            units = np.maximum(np.rint(found.weights / _WEIGHT_UNIT), 1).astype(np.int64)
            yield pa.record_batch(
                {"source": found.sources, "target": found.targets, "units": units}
            )

    sessions = gather_sessions(events).select("events")
    return sessions.mapInArrow(link_batches, "source int, target int, units long")


def count_edges(events: DataFrame, max_steps: int, directed: bool) -> DataFrame:
    """(source, target, weight, forward). A two-way edge has a row for each direction.

    `forward` is the part of the weight in which the target came after the source.
    """
    pairs, scale = links(events, max_steps, directed), round(1 / _WEIGHT_UNIT)
    weight = (F.sum("units") / scale).alias("weight")
    if directed:
        return pairs.groupBy("source", "target").agg(weight, weight.alias("forward"))
    ends = F.least("source", "target").alias("low"), F.greatest("source", "target").alias("high")
    rises = F.col("source") < F.col("target")
    up, down = (F.sum(F.when(way, F.col("units")).otherwise(0)) / scale for way in (rises, ~rises))
    edges = pairs.groupBy(*ends).agg(weight, up.alias("up"), down.alias("down"))
    directions = (
        F.struct(F.col(a).alias("source"), F.col(b).alias("target"), F.col(way).alias("forward"))
        for a, b, way in (("low", "high", "up"), ("high", "low", "down"))
    )
    return edges.select(F.inline(F.array(*directions)), "weight")
