"""A few items, frequent, rare and cold, each with the head of its published list."""

from typing import Any

import numpy as np

from eges.core import storage
from eges.reader import Tables
from eges.report.excerpts import LABELS, rows_at, rows_of, spread, warm_and_cold_rows

_LIST_LENGTH = 5


def sample_lists(tables: Tables) -> list[dict[str, Any]]:
    """Each has the columns of LABELS, and `neighbors` that have those and a `score`."""
    warm, cold = warm_and_cold_rows(tables)
    cold = spread(cold, 3)
    # Most events fall on the first few items, so the picks crowd towards them.
    depths = np.linspace(0, 0.95, 6 - len(cold)) ** 2
    rows = np.union1d(warm[(depths * len(warm)).astype(int)[: len(warm)]], cold)
    lists = [_published_list(tables, row) for row in rows]
    ids = [neighbor["neighbor_id"] for neighbors in lists for neighbor in neighbors]
    known = {item["item_id"]: item for item in rows_of(tables, "items", ids, LABELS).to_pylist()}
    items = rows_at(tables, "items", rows, LABELS).to_pylist()
    for item, neighbors in zip(items, lists, strict=True):
        item["neighbors"] = [known[one["neighbor_id"]] | one for one in neighbors]
    return sorted(items, key=lambda item: item["is_cold"])


def _published_list(tables: Tables, row: int) -> Any:
    """`Tables.similar` would first index every id, which takes seconds in a large catalogue."""
    layout = tables.manifest["stages"]["neighbors"]
    part, place = divmod(row, layout["items_in_part"])
    location = storage.part(f"{tables.path}/neighbors", part)
    lists = storage.read_table(location, ["neighbor_id", "score"])
    return lists.slice(place * layout["count"], min(_LIST_LENGTH, layout["count"])).to_pylist()
