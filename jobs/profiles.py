"""Keeps a sample of each day's steps from item to item, and judges the days. It names no user."""

import datetime as dt

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from eges.core import storage
from eges.core.pieces import Piece
from eges.core.window import Window
from eges.jobs.job import Job
from eges.jobs.sharing import Batch
from eges.jobs.survey import Survey
from eges.models import day_check

_SAMPLED_EVENTS = 20_000


def corrupt_days(job: Job, survey: Survey, window: Window) -> dict[dt.date, str]:
    """The window's days that fail the check, each with the cause."""
    config = job.config
    if not config.gate.check_days:
        return {}
    events = {
        day: survey.events[day]
        for day in sorted(survey.sources)
        if window.first_seen <= day <= window.last and not config.calendar.is_closed(day)
    }
    wanted = [survey.piece("profile", d) for d, n in events.items() if n >= day_check.MIN_EVENTS]
    profiles, step_counts = {}, {}
    for piece in Batch(job, wanted).fill(lambda batch: _write(job, survey, batch.missing)):
        steps = storage.read_table(job.warehouse.locate(piece.folder))
        step_counts[piece.day] = round(len(steps) * max(events[piece.day] / _SAMPLED_EVENTS, 1))
        if len(steps):
            profiles[piece.day] = day_check.Profile.of(*(c.to_numpy() for c in steps.columns))
    days = [
        day for day in events if day >= window.first_read and day not in config.gate.accept_days
    ]
    found = day_check.scrambled_days(profiles, days) | day_check.stepless_days(step_counts, days)
    found |= day_check.short_days(events, days)
    return dict(sorted(found.items()))


def _write(job: Job, survey: Survey, pieces: list[Piece]) -> None:
    rows = survey.rows(file for piece in pieces for file in piece.sources)
    shares = [(piece.day, _SAMPLED_EVENTS / survey.events[piece.day]) for piece in pieces]
    days = rows.sparkSession.createDataFrame(
        pa.table(list(zip(*shares, strict=True)), ["day", "share"])
    )
    owner = F.xxhash64("user", "visit", "day")
    sample = (
        rows.where(F.isnull("reason"))
        .join(F.broadcast(days), "day")
        .where(F.pmod(owner, F.lit(2**32)) / 2**32 < F.col("share"))
        .select(
            F.unix_date("day").alias("day"),
            owner.alias("owner"),
            "time",
            F.xxhash64(owner, "item_id").alias("shuffle"),  # orders a basket's items by chance
            F.xxhash64("item_id").alias("item"),
        )
        .toArrow()
    )
    sample = sample.sort_by([(name, "ascending") for name in sample.column_names])
    day, owners, items = (sample[name].to_numpy() for name in ("day", "owner", "item"))
    for piece in pieces:
        number = (piece.day - dt.date(1970, 1, 1)).days
        own = slice(*day.searchsorted([number, number + 1]))
        who, what = owners[own], items[own]
        steps = pa.table({"owner": who[1:], "source": what[:-1], "target": what[1:]})
        steps = steps.filter(np.logical_and(who[1:] == who[:-1], what[1:] != what[:-1]))
        # Once for each user, or a bot that goes to and fro would outweigh everyone.
        steps = steps.group_by(steps.column_names, use_threads=False).aggregate([])
        storage.write_table(job.warehouse.locate(piece.folder), steps.drop_columns("owner"))
