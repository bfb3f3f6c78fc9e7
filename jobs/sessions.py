"""Stage: gives each event its session and weight, and drops duplicates and unwanted events."""

from pyspark.sql import Column, DataFrame, Observation, Window
from pyspark.sql import functions as F

from eges.core.config import Sessions
from eges.core.errors import EgesError
from eges.jobs.ingest import EVENTS, USABLE_EVENTS
from eges.jobs.job import Figures, Job
from eges.jobs.spark import read, session

SESSIONS = (
    "user long, session long, started date, day date, time timestamp, item_id string, "
    "weight double, is_purchase boolean"
)
_DROP_REASONS = ("duplicate", "unwanted_action", "short_stay")


def cut(events: DataFrame, rules: Sessions) -> DataFrame:
    """The columns of SESSIONS, `opens` on a session's first event, and why an event is `dropped`.

    Dropped events still show that the user was active, so they keep a session open or end it.
    """
    is_purchase = _is_one_of(rules.purchase_actions)
    is_wanted = _is_one_of(rules.keep_actions) if rules.keep_actions else F.lit(True)
    # Events that share a time stay together: those that end a session sort last among them.
    # Of duplicates, the longest stay comes first and is the one that counts.
    history = Window.partitionBy("user", "visit").orderBy(
        "time", "ends", "item_id", "action", F.desc_nulls_first("dwell")
    )
    so_far = history.rowsBetween(Window.unboundedPreceding, Window.currentRow)

    def before(name: str) -> Column:
        return F.lag(name).over(history)

    pause = F.unix_micros("time") - F.unix_micros(before("time"))
    went_idle = F.isnull("visit") & (pause > rules.gap_minutes * 60e6)
    opens = pause.isNull() | ((pause > 0) & (went_idle | before("ends")))
    is_duplicate = (
        (pause == 0)
        & (before("item_id") == F.col("item_id"))
        & before("action").eqNullSafe(F.col("action"))
    )
    dropped = (
        F.when(is_duplicate, "duplicate")
        .when(~is_wanted, "unwanted_action")
        .when((F.col("dwell") < rules.min_dwell) & ~is_purchase, "short_stay")
    )
    return (
        events.withColumn("ends", _is_one_of(rules.end_actions))
        .withColumns({"opens": opens, "dropped": dropped})
        .withColumn("start", F.max(F.when(F.col("opens"), F.col("time"))).over(so_far))
        .select(
            F.coalesce("user", "visit").alias("user"),  # an anonymous visit is its own user
            F.xxhash64("user", "visit", F.isnull("user"), "start").alias("session"),
            F.to_date("start").alias("started"),
            "day",
            "time",
            "item_id",
            _weight(rules).alias("weight"),
            is_purchase.alias("is_purchase"),
            "opens",
            "dropped",
        )
    )


def _is_one_of(actions: list[str]) -> Column:
    return F.coalesce(F.col("action").isin([action.lower() for action in actions]), F.lit(False))


def _weight(rules: Sessions) -> Column:
    weights = [F.when(_is_one_of([name]), weight) for name, weight in rules.action_weights.items()]
    return F.coalesce(*weights, F.lit(1.0))


def run(job: Job) -> Figures:
    window = job.window
    events = read(session(job.config), job.input("ingest", USABLE_EVENTS), EVENTS)
    events = events.where(F.col("day").between(window.first_read, window.last))
    in_window = F.col("day") >= window.first
    seen = Observation()
    marked = cut(events, job.config.sessions).observe(
        seen,
        F.count_if(in_window & F.isnull("dropped")).alias("events"),
        F.count_if(in_window & F.col("opens")).alias("sessions"),
        *(F.count_if(in_window & (F.col("dropped") == why)).alias(why) for why in _DROP_REASONS),
    )
    marked.where(F.isnull("dropped")).drop("opens", "dropped").write.parquet(job.output("sessions"))

    counts = seen.get
    dropped = {why: counts[why] for why in _DROP_REASONS if counts[why]}
    if not counts["events"]:
        raise EgesError(
            f"No usable events are left from {window} in {job.config.events.path} "
            f"(dropped: {dropped or 'none'}). Check the date, sessions.keep_actions and "
            "sessions.min_dwell."
        )
    return {"events": counts["events"], "sessions": counts["sessions"], "dropped": dropped}
