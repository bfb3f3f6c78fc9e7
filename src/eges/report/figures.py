"""A run's headline figures. Each is None if the run did not get that far."""

from typing import Any, NamedTuple

from eges.core.reports import Summary

OWN_METHODS = {
    "model": "Published lists",
    "cosine": "Cosine of published vectors",
    "unsmoothed": "Cosine of trained vectors",
}
BASELINES = {
    "co_visitation": "Co-visitation",
    "same_attributes": "Same attributes",
    "smoothed_random": "Smoothed random vectors",
    "popularity": "Popularity",
}


class Headline(NamedTuple):
    k: int | None
    recalls: dict[str, float]  # by method
    margin: float | None  # of the published lists' recall
    items: int | None
    with_vector: float | None
    recommended: float | None
    median_cosine: float | None
    frequent_median_cosine: float | None
    neighbor_churn: float | None
    day_events: int | None
    seconds: float | None

    @property
    def best_baseline(self) -> str | None:
        judged = (name for name in BASELINES if name in self.recalls)
        return max(judged, key=self.recalls.__getitem__, default=None)


def headline(summary: Summary) -> Headline:
    def figure(*path: str) -> Any:
        found: Any = summary.stages
        for key in path:
            found = (found or {}).get(key)
        return found

    quality = figure("evaluate", "quality") or {}
    recalls = {name: segments["all"]["recall"] for name, segments in quality.items()}
    return Headline(
        k=figure("evaluate", "k"),
        recalls={name: mean for name, (mean, _) in recalls.items()},
        margin=recalls["model"][1] if recalls else None,
        items=figure("neighbors", "items"),
        with_vector=figure("evaluate", "coverage", "with_vector"),
        recommended=figure("evaluate", "coverage", "recommended"),
        median_cosine=figure("publish", "drift", "median_cosine"),
        frequent_median_cosine=figure("publish", "drift", "frequent_median_cosine"),
        neighbor_churn=figure("publish", "drift", "neighbor_churn"),
        day_events=figure("ingest", "day_events", summary.date.isoformat()),
        seconds=sum(stage.get("seconds", 0) for stage in summary.stages.values()) or None,
    )
