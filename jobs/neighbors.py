"""Stage: gives the vectors their calibrated shape, and lists each item's neighbours."""

import numpy as np
import pyarrow as pa

from eges.core import fields, storage
from eges.core.arrays import to_lists
from eges.core.config import Neighbors
from eges.core.errors import EgesError
from eges.core.links import Links
from eges.core.ranking import Items, Ranker
from eges.jobs.fitted import Fitted
from eges.jobs.job import Figures, Job
from eges.models.index import MIN_ITEMS, Index

ITEMS_IN_PART = 1 << 13
_MAX_EXACT = 50_000


def run(job: Job) -> Figures:
    fitted = Fitted(job, with_held_out=True)
    vectors, projection = fitted.shaper.shaped(fitted.shape)
    if projection:
        storage.write_table(job.output("projection"), projection.to_arrow())
    kept = np.flatnonzero(vectors.any(axis=1))
    described, forward = fitted.items.take(kept), fitted.forward[kept][:, kept]
    items = Items(
        vectors=vectors[kept],
        events=fitted.events[kept],
        codes=[field[kept] for field in fitted.codes],
        links=Links.strongest(forward),
        listable=described["available"].to_numpy(),
    )
    is_cold = (fitted.shaper.is_cold & ~fitted.shaper.has_edges)[kept]
    columns = {"item_id": described["item_id"], "embedding": to_lists(items.vectors)}
    columns |= {"is_cold": is_cold, "events": items.events}
    columns |= {name: described[name] for name in ("available", "title")}
    storage.write_table(job.output("items"), pa.table(columns))
    signals = fields.to_columns(items.codes) | items.links.to_arrow()
    storage.write_table(job.output("signals"), pa.table(signals))

    figures: Figures = {"items": len(kept), "cold_items": int(is_cold.sum())}
    figures |= {"left_out": len(vectors) - len(kept), "unavailable": int((~items.listable).sum())}
    ranker = Ranker(items, fitted.ranking, fitted.weights)
    del fitted, vectors  # the search needs their memory
    figures |= _write_lists(job, ranker, described["item_id"].combine_chunks())
    summary = "{items:,} items, {cold_items:,} cold, {left_out:,} left out; {search} search"
    return figures | {"summary": f"{summary}, recall {{search_recall}}".format(**figures)}


def _write_lists(job: Job, ranker: Ranker, ids: pa.Array) -> Figures:
    count = min(job.config.neighbors.count, int(ranker.items.listable.sum()) - 1)
    if count < 1:
        raise EgesError(
            "Fewer than two items with a vector are available. Check catalog.available."
        )
    figures = _choose_search(ranker, job.config.neighbors, count)
    is_listed = np.zeros(len(ids), bool)
    for part, start in enumerate(range(0, len(ids), ITEMS_IN_PART)):
        rows = np.arange(start, min(start + ITEMS_IN_PART, len(ids)))
        found, scores = ranker.best(ranker.items.queries(rows), count)
        neighbors = {
            "item_id": ids.take(rows.repeat(count)),
            "rank": np.tile(np.arange(1, count + 1, dtype=np.int32), len(rows)),
            "neighbor_id": ids.take(found.ravel()),
            "score": scores.ravel(),
        }
        storage.write_table(job.output("neighbors"), pa.table(neighbors), part)
        is_listed[found] = True
        job.progress(rows[-1] + 1, len(ids), f"{rows[-1] + 1:,} of {len(ids):,} items")
    return figures | {
        "count": count,
        "items_in_part": ITEMS_IN_PART,
        "listed": int(is_listed.sum()),
    }


def _choose_search(ranker: Ranker, rules: Neighbors, count: int) -> Figures:
    rows, method = np.flatnonzero(ranker.items.listable), rules.search
    exact = {"search": "exact", "search_recall": 1.0}
    if method == "exact" or len(rows) <= (_MAX_EXACT if method == "auto" else MIN_ITEMS):
        return exact
    method = "ivf" if method == "auto" else method
    index = Index(ranker.vectors, rows, method)
    recall = index.tune(ranker.vectors, ranker.near_count(count), count + 1, rules.search_recall)
    if recall is None:  # at its widest, an index is no faster than exact search
        return exact
    ranker.search = index
    return {"search": method, "search_recall": round(recall, 4)}
