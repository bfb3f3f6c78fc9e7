"""One run's report: an HTML page that needs no network and runs no script."""

import datetime as dt
from typing import Any

from markupsafe import Markup

from eges.core.reports import Summary
from eges.reader import Tables
from eges.report import examples, figures, funnel, item_map, weight_map
from eges.report.charts import GREEN, RED, Series, chart, day_label
from eges.report.markup import fill


def render(summary: Summary, tables: Tables | None) -> str:
    """Shows whatever the run got to. `tables` is the version that it wrote, if any."""
    stages = summary.stages
    train, drift = stages.get("train", {}), stages.get("publish", {}).get("drift") or {}
    page = fill(
        "report.html",
        summary=summary,
        stages=stages,
        headline=figures.headline(summary),
        own_methods=figures.OWN_METHODS,
        baselines=figures.BASELINES,
        funnel=funnel.levels(stages),
        volume=_volume(stages.get("ingest", {})),
        loss=_loss(train),
        validation=_validation(train),
        drift_chart=_drift(drift),
        item_map=tables and item_map.draw(tables),
        map_items=item_map.MAP_ITEMS,
        weight_map=tables and weight_map.draw(tables),
        examples=examples.sample_lists(tables) if tables else [],
    )
    return str(page)


def _volume(ingest: dict[str, Any]) -> Markup | None:
    used: dict[float, float] = {}
    corrupt: dict[float, float] = {}
    for day, events in ingest.get("day_events", {}).items():
        bars = corrupt if day in ingest.get("excluded_days", {}) else used
        bars[dt.date.fromisoformat(day).toordinal()] = events
    series = [Series("Used", used, as_bars=True), Series("Corrupt", corrupt, RED, as_bars=True)]
    return chart("Usable events by day", series, day_label)


def _loss(train: dict[str, Any]) -> Markup | None:
    """Each loss is the mean of an equal share of the steps."""
    losses = train.get("loss", [])
    points = {round(n * train["steps"] / len(losses)): loss for n, loss in enumerate(losses, 1)}
    return chart("Loss by step", [Series("Loss", points)], from_zero=False)


def _validation(train: dict[str, Any]) -> Markup | None:
    series = Series("Score", dict(enumerate(train.get("validation", []), 1)), GREEN)
    return chart("Validation score at each check (higher is better)", [series], from_zero=False)


def _drift(drift: dict[str, Any]) -> Markup | None:
    cosines = {10.0 * n: cosine for n, cosine in enumerate(drift.get("cosine_deciles", []))}
    title = "Cosine between an item's two vectors, from the most moved item to the least"
    return chart(title, [Series("Cosine", cosines)], "{:.0f}%".format, from_zero=False)
