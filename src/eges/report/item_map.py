"""The 2-D map of a version's most frequent items, as an SVG that can also stand alone."""

import re
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from eges.core import fields
from eges.core.arrays import Floats, Ints, to_matrix, unit
from eges.core.fields import ABSENT
from eges.reader import Tables
from eges.report.excerpts import LABELS, rows_at
from eges.report.layout import lay_out, nearest
from eges.report.markup import columns, fill, shortened

MAP_ITEMS = 1500
_PALETTE = (
    *("#2f7de1", "#f08c1d", "#2ca05a", "#dc4446", "#9268d8", "#a0643c"),
    *("#e868b8", "#14b0c4", "#a8ad1e", "#4a4fb8", "#f2c230", "#0f7f78"),
    *("#8fbcf5", "#ff9d8a", "#7fd48a", "#a82d6b", "#c9a8f0", "#5f7d1f"),
)
_OTHER = "#a9b1bd"
_CATEGORY = re.compile(r"^cat(e|eg.*|_?id)?$|categor|genre|department|类", re.IGNORECASE)
_WIDTH, _HEIGHT, _MARGIN = 800, 520, 28
_LABEL_WIDTH, _LABEL_REACH = 24, 45  # in letters, and in pixels


class Colouring(NamedTuple):
    name: str
    labels: list[str]
    groups: Ints  # for each item, its place in `labels`, or ABSENT


def draw(tables: Tables, field: str | None = None, items: int = MAP_ITEMS) -> Markup | None:
    """Coloured by `field`, else by the most telling one. None if under three vectors are finite."""
    head = rows_at(tables, "items", np.arange(items), [*LABELS, "embedding"])
    vectors = to_matrix(head["embedding"]).astype(np.float64)
    rows = np.flatnonzero(np.isfinite(vectors).all(axis=1))
    if len(rows) < 3:
        return None
    directions, shown = unit(vectors[rows]).astype(np.float32), head.select(LABELS).take(rows)
    neighbors = nearest(directions)
    places = _MARGIN + lay_out(directions, neighbors) * (np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN)

    choices = [one for one in _by_fields(tables, rows) if field in (None, one.name)]
    colouring = max(choices, key=lambda one: _merit(one, neighbors), default=None)
    colouring = colouring or _by_events(shown["events"].to_numpy())
    dots = list(zip(*places.round().astype(int).T.tolist(), shown.to_pylist(), strict=True))
    legend = [(ABSENT, "other or none", _OTHER)]
    legend += zip(range(len(_PALETTE)), colouring.labels, _PALETTE, strict=False)
    groups = [
        (label, colour, [dots[row] for row in members])
        for group, label, colour in legend
        if len(members := np.flatnonzero(colouring.groups == group))
    ]
    return fill(
        "map.svg",
        name=colouring.name,
        groups=groups,
        labels=_cluster_labels(colouring, places),
        has_cold=any(shown["is_cold"].to_pylist()),
        radius=3 if len(rows) > 300 else 5,
        width=_WIDTH,
        height=_HEIGHT,
        label_width=_LABEL_WIDTH,
    )


def _by_fields(tables: Tables, rows: Ints) -> list[Colouring]:
    """Each field's commonest values. An item with several takes the commonest of its own."""
    names = [fields.side_column(position) for position in range(len(tables.fields))]
    stored = fields.from_columns(rows_at(tables, "signals", rows, names)) if names else []
    colourings = []
    for name, codes in zip(tables.fields, stored, strict=False):  # BGE stores no codes
        own = np.ma.masked_equal(codes, ABSENT).min(axis=1).filled(ABSENT)
        values, counts = np.unique(own[own != ABSENT], return_counts=True)
        if len(chosen := np.sort(values[np.argsort(-counts, kind="stable")[: len(_PALETTE)]])):
            labels = rows_at(tables, "values", chosen, ["value"])["value"].to_pylist()
            groups = np.where(np.isin(own, chosen), np.searchsorted(chosen, own), ABSENT)
            colourings.append(Colouring(name, labels, groups))
    return colourings


def _merit(colouring: Colouring, neighbors: Ints) -> float:
    """How much more often neighbours share a colour than chance has it. A category counts double."""
    groups = colouring.groups
    alike = (groups[neighbors] == groups[:, None]) & (groups != ABSENT)[:, None]
    chance = ((np.bincount(groups[groups != ABSENT]) / len(groups)) ** 2).sum()
    return float(alike.mean() - chance) * (2 if _CATEGORY.search(colouring.name) else 1)


def _by_events(events: Ints) -> Colouring:
    lows = np.unique(np.quantile(events, [0, 0.5, 0.8, 0.95]).astype(int))
    labels = [f"from {low:,}" for low in lows]
    return Colouring("events", labels, np.searchsorted(lows, events, "right") - 1)


def _cluster_labels(colouring: Colouring, places: Floats) -> list[tuple[int, int, str]]:
    """A name at the densest spot of each colour that has a spot to itself, if there is room."""
    labels: list[tuple[int, int, str]] = []
    plane = places @ np.array([1, 1j])
    for group, label in enumerate(colouring.labels):
        is_member, text = colouring.groups == group, shortened(label, _LABEL_WIDTH)
        if is_member.sum() < 5:
            continue
        near = np.abs(plane[is_member, None] - plane) < _LABEL_REACH
        near = near[(near & is_member).sum(axis=1).argmax()]
        own = places[near & is_member]
        if len(own) < max(0.5 * near.sum(), 0.25 * is_member.sum()):
            continue
        half = 3.5 * columns(text)
        x, y = int(np.clip(own[:, 0].mean(), half, _WIDTH - half)), int(own[:, 1].mean())
        if all(abs(y - b) > 14 or abs(x - a) > half + 3.5 * columns(t) for a, b, t in labels):
            labels.append((x, y, text))
    return labels
