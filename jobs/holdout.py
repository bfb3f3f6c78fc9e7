"""Holds some of the newest sessions out of training, and writes the pairs that judge the run.

Half of them are for `validation`, which makes the run's choices, and half for its `report`. As the
days pass they stop being the newest, and runs train on them.
"""

import datetime as dt

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from eges.core import storage
from eges.jobs import edges
from eges.jobs.job import Figures, Job
from eges.models.links import Links, SessionEvents, link_sessions

_MIN_EVENTS, _MAX_EVENTS = 600, 100_000  # too few to judge by, and more than enough
_NEWEST = 4  # they come from the fewest last days that have this many times as many events


def mark(events: DataFrame, share: float, date: dt.date) -> DataFrame:
    """Adds `held_out`, and `sampled` for the sessions that represent the run's own day."""
    days = events.where("in_window").groupBy("started").count().collect()
    counts = {row.started: row["count"] for row in sorted(days, reverse=True)}
    wanted = min(share * sum(counts.values()), _MAX_EVENTS)
    held_out, newest = F.lit(False), 0
    for day, count in counts.items() if wanted >= _MIN_EVENTS else ():
        newest += count
        held_out = (F.col("started") >= day) & (_draw(0) < wanted / newest)
        if newest >= _NEWEST * wanted:
            break
    sampled = (F.col("day") == date) & (_draw(1) * counts.get(date, 1) < _MAX_EVENTS)
    return events.withColumns({"held_out": held_out, "sampled": sampled})


def write_pairs(job: Job, events: DataFrame) -> Figures:
    """Also writes `held_out_edges`, which return to the graph once all choices are made."""
    rules = job.config.graph
    sessions, held_out = _collect(events.where("held_out"))
    links = link_sessions(held_out, rules.max_steps, rules.directed)
    items = storage.read_table(job.output("items"), ["events", "held_out"])
    is_frequent = np.add(*items.columns) >= rules.min_count
    kept = is_frequent[links.sources] & is_frequent[links.targets]
    columns = {"source": links.sources, "target": links.targets, "forward": links.weights}
    storage.write_table(job.output("held_out_edges"), pa.table(columns).filter(kept))

    pairs = _pairs(sessions, link_sessions(held_out, 1, True))
    for_report = np.asarray(pairs["session"]) % 2 == 1
    sessions, today = _collect(events.where("sampled"))
    parts = {
        "validation_pairs": pairs.filter(~for_report),
        "report_pairs": pairs.filter(for_report),
        "today_pairs": _pairs(sessions, link_sessions(today, 1, True)),
    }
    for name, table in parts.items():
        storage.write_table(job.output(name), table)
    return {name: len(table) for name, table in parts.items()}


def _draw(salt: int) -> Column:
    return F.pmod(F.xxhash64("session", F.lit(salt)), F.lit(2**32)) / 2**32


def _collect(events: DataFrame) -> tuple[pa.Array, SessionEvents]:
    sessions = edges.gather_sessions(events).toArrow().sort_by("session")
    return sessions["session"], edges.unpack(sessions["events"].combine_chunks())


def _pairs(sessions: pa.Array, links: Links) -> pa.Table:
    ends = {"source": links.sources, "target": links.targets}
    return pa.table({"session": sessions.take(links.sessions)} | ends)
