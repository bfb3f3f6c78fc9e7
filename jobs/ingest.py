"""Stage: users' files become the tables `events` and `catalog`, with unusable rows set aside."""

import datetime as dt
import logging
from functools import reduce

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from eges.core import sources, storage
from eges.core.errors import EgesError
from eges.core.window import Window, today
from eges.jobs.job import Figures, Job
from eges.jobs.reading import catalog, events, faults
from eges.jobs.reading.files import SourceFiles
from eges.jobs.spark import read, session

log = logging.getLogger(__name__)

EVENTS = (
    "user long, visit long, item_id string, time timestamp, day date, action string, dwell double"
)
USABLE_EVENTS = "events/usable=true"


def run(job: Job) -> Figures:
    config = job.config
    event_files = SourceFiles.check(
        sources.event_files(config, job.requested_date),
        config.events,
        events.wanted_columns(config.events),
    )
    catalog_files = config.catalog and SourceFiles.check(
        sources.catalog_files(config), config.catalog, catalog.wanted_columns(config.catalog)
    )
    spark = session(config)
    figures = _ingest_events(spark, job, event_files)
    return figures | (_ingest_catalog(spark, job, catalog_files) if catalog_files else {})


def _ingest_events(spark: SparkSession, job: Job, files: SourceFiles) -> Figures:
    config, date = job.config, job.requested_date
    tomorrow = today(config) + dt.timedelta(1)  # a day's grace, for clocks and zones that are off
    parsed = [events.parse(f, config.events.time_format, tomorrow) for f in files.read(spark)]
    usable = F.isnull("reason")
    day = F.when(usable, F.col("day"))
    seen = Observation()
    rows = reduce(DataFrame.union, parsed).observe(
        seen,
        *faults.reason_counts(),
        F.count(day).alias("events"),
        F.min(day).alias("first_day"),
        F.max(day).alias("last_day"),
        F.max(F.when(day < today(config), day)).alias("last_finished_day"),
    )
    if date:
        window = Window.ending(date, config)
        has_day = usable | (F.col("reason") == faults.ANONYMOUS)
        rows = rows.where(~has_day | F.col("day").between(window.first_read, window.last))
    # One write with two partitions, so that the source is read once.
    rows.withColumn("usable", usable).write.partitionBy("usable").parquet(job.output("events"))

    counts = seen.get
    set_aside = _report_set_aside(spark, job, counts, job.output("events/usable=false"))
    if not counts["events"]:
        raise EgesError(
            f"{config.events.path} has no usable events: of its {counts['rows']:,} rows, "
            f"{counts[faults.ANONYMOUS]:,} have no user or session. Check the columns in [events]."
        )
    date = date or counts["last_finished_day"]
    if date is None:
        raise EgesError(
            f"{config.events.path} has no events of a finished day. "
            f"To use an unfinished one, pass --date {counts['last_day']}."
        )
    if not storage.exists(job.output(USABLE_EVENTS)):
        raise EgesError(
            f"{config.events.path} has no events from {Window.ending(date, config)}; they run from "
            f"{counts['first_day']} to {counts['last_day']}. Change the date or graph.window_days."
        )
    return {
        "date": date,
        "rows": counts["rows"],
        "events": counts["events"],
        "set_aside": set_aside,
    }


def _ingest_catalog(spark: SparkSession, job: Job, files: SourceFiles) -> Figures:
    sides = [name for name in files.columns if name.startswith("side_")]
    frames = catalog.with_usual_title(files).read(spark, multiline=True)
    parsed = [catalog.parse(frame, sides) for frame in frames]
    rows = reduce(DataFrame.union, parsed).cache()
    counts = rows.agg(*faults.reason_counts()).collect()[0].asDict()
    if faults.found_reasons(counts):
        unusable = rows.where(F.col("reason").isNotNull()).select("file", "reason", "value", "row")
        unusable.write.parquet(job.output("catalog_set_aside"))
    written = Observation()
    items = catalog.one_row_each(rows.where(F.isnull("reason")), sides)
    items.observe(written, F.count("*").alias("items")).write.parquet(job.output("catalog"))
    rows.unpersist()

    set_aside = _report_set_aside(spark, job, counts, job.output("catalog_set_aside"))
    item_count = written.get["items"] if counts["rows"] else 0
    return {
        "catalog_items": item_count,
        "catalog_duplicates": counts["rows"] - sum(set_aside.values()) - item_count,
        "catalog_set_aside": set_aside,
    }


def _report_set_aside(
    spark: SparkSession, job: Job, counts: Figures, location: str
) -> dict[str, int]:
    reasons = faults.found_reasons(counts)
    if reasons.keys() & faults.MALFORMED.keys():
        rows = read(spark, location, faults.SET_ASIDE)
        faults.refuse_if_malformed(counts, job.config.events.max_malformed_share, rows, location)
        log.warning("Malformed rows were set aside in %s", location)
    return reasons
