"""Stage: everything that depends on the window: user filters, hold-out, vocabulary and edges."""

import datetime as dt

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Observation
from pyspark.sql import functions as F

from eges.core import fields, storage
from eges.core.config import Graph
from eges.core.errors import EgesError
from eges.jobs import edges, vocabulary
from eges.jobs.job import Figures, Job
from eges.jobs.sessions import SESSIONS
from eges.jobs.spark import read, session

_USER_LIMIT_DAYS = 90  # the paper's three months


def overactive_users(events: DataFrame, rules: Graph, date: dt.date) -> DataFrame:
    """The users past either limit in any 90 days, counted back from the run's day."""
    period = F.floor(F.date_diff(F.lit(date), "day") / _USER_LIMIT_DAYS)
    purchases, clicks = F.count_if("is_purchase"), F.count_if(~F.col("is_purchase"))
    too_active = (clicks > rules.max_user_clicks) | (purchases > rules.max_user_purchases)
    periods = events.groupBy("user", period).agg(too_active.alias("too_active"))
    return periods.where("too_active").select("user").distinct()


def is_held_out(rules: Graph, date: dt.date) -> Column:
    """A hashed share of the newest sessions. Once they are older, runs train on them."""
    is_new = F.date_diff(F.lit(date), "started") < rules.holdout_days
    draw = F.pmod(F.xxhash64("session"), F.lit(2**32)) / 2**32
    return is_new & (draw < rules.holdout_share)


def run(job: Job) -> Figures:
    rules, window, spark = job.config.graph, job.window, session(job.config)
    events = read(spark, job.input("sessions", "sessions"), SESSIONS).withColumns(
        {"in_window": F.col("day") >= window.first, "held_out": is_held_out(rules, window.last)}
    )
    dropped_users = overactive_users(events.where("in_window"), rules, window.last).toArrow()
    if len(dropped_users):
        events = events.join(F.broadcast(spark.createDataFrame(dropped_users)), "user", "anti")

    counts = _count_items(events)
    figures = {
        "overactive_users": len(dropped_users),
        "overactive_events": job.upstream["sessions"].figures["events"] - _total(counts, "all"),
        "blocked_events": _total(counts, "all") - _total(_unblocked(counts, rules), "all"),
        "held_out_events": _total(_unblocked(counts, rules), "held_out"),
    } | _write_items(job, _unblocked(counts, rules))

    numbers = read(spark, job.output("items"), "item int, item_id string")
    events = events.join(F.broadcast(numbers), "item_id")
    if rules.holdout_share:
        pairs = edges.links(events.where("held_out"), max_steps=1, directed=True)
        pairs.drop("units").write.parquet(job.output("heldout"))
    trained_on = events.where(~F.col("held_out") & (F.col("item") < figures["graph_items"]))
    written = Observation()
    edges.count_edges(trained_on, rules.max_steps, rules.directed).observe(
        written, F.count("*").alias("edges")
    ).write.parquet(job.output("edges"))
    figures["edges"] = written.get["edges"]
    if not figures["edges"]:
        raise EgesError(
            f"The graph has no edge: no session from {window} in {job.config.events.path} has two "
            f"different items, once {len(dropped_users)} over-active users and rare or blocked "
            "items are dropped. Check events.user, sessions.gap_minutes and [graph]."
        )
    return figures


def _count_items(events: DataFrame) -> pa.Table:
    in_window, held_out = F.col("in_window"), F.col("held_out")
    # An event just before the window counts if its session may run on into the window.
    return (
        events.groupBy("item_id")
        .agg(
            F.count_if(~held_out).alias("events"),
            F.count_if(in_window).alias("all"),
            F.count_if(in_window & held_out).alias("held_out"),
        )
        .toArrow()
    )


def _total(counts: pa.Table, column: str) -> int:
    return int(pc.sum(counts[column], min_count=0).as_py())


def _unblocked(table: pa.Table, rules: Graph) -> pa.Table:
    return table.filter(~pc.field("item_id").isin(pa.array(rules.blocked_items, pa.string())))


def _write_items(job: Job, counts: pa.Table) -> Figures:
    config = job.config
    catalog = None
    if config.catalog:
        catalog = _unblocked(storage.read_table(job.input("ingest", "catalog")), config.graph)
    items = vocabulary.number_items(counts, catalog)
    in_graph = len(items.filter(pc.field("events") >= config.graph.min_count))
    figures = {"items": len(items), "graph_items": in_graph}
    side_values = fields.VOCABULARY.empty_table()
    if catalog is not None:
        figures["items_not_in_catalog"] = len(items) - len(catalog)
        if len(counts) and len(items) == len(counts) + len(catalog):
            raise EgesError(_no_shared_ids(job, counts, catalog))
        items, side_values = vocabulary.add_side_codes(items, in_graph, catalog, config.fields)
    storage.write_table(job.output("items"), items)
    storage.write_table(job.output("side_values"), side_values)
    return figures | {"side_values": len(side_values)}


def _no_shared_ids(job: Job, counts: pa.Table, catalog: pa.Table) -> str:
    assert job.config.catalog
    logged, listed = (table["item_id"][:3].to_pylist() for table in (counts, catalog))
    return (
        f"No logged item is in the catalogue {job.config.catalog.path}. The log has ids such as "
        f"{logged} and the catalogue {listed}. Check events.item and catalog.item."
    )
