"""The heat map of the side-information weights, as an SVG that can also stand alone."""

import numpy as np
from markupsafe import Markup

from eges.core.arrays import Floats
from eges.reader import Tables
from eges.report.excerpts import LABELS, rows_at, rows_of, spread, warm_and_cold_rows
from eges.report.markup import fill

_ID_FIELD = "(id)"
_SAMPLE, _BANDS, _WARM_EXAMPLES = 1000, 4, 6


def draw(tables: Tables) -> Markup | None:
    """Mean weights by how frequent the items are, then single items'. None for BGE."""
    if tables.manifest["stages"]["train"]["model"] == "bge":
        return None
    warm, cold = (spread(rows, _SAMPLE) for rows in warm_and_cold_rows(tables))
    rows = np.union1d(warm, cold)
    items = rows_at(tables, "items", rows, LABELS).to_pylist()
    warm, cold = np.searchsorted(rows, warm), np.searchsorted(rows, cold)
    names = [_ID_FIELD, *tables.fields]
    weights = _weights(tables, [item["item_id"] for item in items], names)

    means = []
    for band in filter(len, np.array_split(warm, _BANDS)):
        events = [items[place]["events"] for place in band]
        label = " to ".join(f"{end:,}" for end in sorted({min(events), max(events)}))
        means.append((f"Items with {label} event{'s' * (label != '1')}", band))
    means += [("Cold items", cold)] * bool(len(cold))
    singles = [
        ((items[place]["title"] or items[place]["item_id"]), weights[place].tolist())
        for place in [*spread(warm, _WARM_EXAMPLES), *cold[:1]]
    ]
    blocks = [[(label, weights[band].mean(axis=0).tolist()) for label, band in means], singles]
    return fill("weights.svg", names=["item id", *tables.fields], blocks=blocks)


def _weights(tables: Tables, ids: list[str], names: list[str]) -> Floats:
    """[items, names]"""
    place_of = {item_id: place for place, item_id in enumerate(ids)}
    weights = np.zeros((len(ids), len(names)))
    for row in rows_of(tables, "weights", ids, ["item_id", "field", "weight"]).to_pylist():
        weights[place_of[row["item_id"]], names.index(row["field"])] = row["weight"]
    return np.nan_to_num(weights, posinf=0, neginf=0)
