"""Reads a published version, without Spark, TensorFlow or Airflow."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from eges.core import fields, storage
from eges.core.arrays import Floats, to_matrix, unit
from eges.core.errors import EgesError
from eges.core.flat_samples import flatten
from eges.core.versions import MANIFEST, find_version
from eges.core.warehouse import FORMAT_VERSION, Warehouse

if TYPE_CHECKING:
    import pandas as pd


def load(warehouse: str | Path, date: str | dt.date | None = None) -> Tables:
    """The current version of a warehouse, or the newest version of one day."""
    store = Warehouse(storage.absolute(warehouse))
    try:
        day = None if date is None else dt.datetime.fromisoformat(str(date)).date()
    except ValueError:
        raise EgesError(f"{date!r} is not a date. Write it as YYYY-MM-DD.") from None
    return Tables(store, find_version(store, day))


class Tables:
    """One version. Each table is read on first use, and later publishing does not affect it."""

    def __init__(self, warehouse: Warehouse, version: str) -> None:
        self._warehouse = warehouse
        self.path = warehouse.locate("versions", version)
        self.manifest: dict[str, Any] = storage.read_json(f"{self.path}/{MANIFEST}")
        if self.manifest["format_version"] > FORMAT_VERSION:
            raise EgesError(f"{self.path} was written by a newer eges. Upgrade to read it.")
        self.date = dt.date.fromisoformat(self.manifest["date"])
        catalog = self.manifest["settings"]["catalog"]
        self.fields: list[str] = catalog["fields"] if catalog else []

    def __repr__(self) -> str:
        return f"<eges.Tables {self.path}>"

    @cached_property
    def items(self) -> pd.DataFrame:
        """item_id, embedding, is_cold, events."""
        return self._items.to_pandas()

    @cached_property
    def neighbors(self) -> pd.DataFrame:
        """item_id, rank (from 1), neighbor_id, score."""
        return self._read("neighbors").to_pandas()

    @cached_property
    def side(self) -> pd.DataFrame:
        """field, value, embedding."""
        return self._side.to_pandas()

    @cached_property
    def context(self) -> pd.DataFrame:
        """item_id, embedding."""
        return self._read("context").to_pandas()

    @cached_property
    def weights(self) -> pd.DataFrame:
        """item_id, field, weight. The field `(id)` is the item's own vector."""
        return self._read("weights").to_pandas()

    def similar(self, item_id: str, k: int = 10) -> pd.DataFrame:
        """The k items nearest to one: rank, neighbor_id, score."""
        from eges.core.search import nearest

        if k < 1:
            raise EgesError(f"k must be at least 1, not {k}.")
        if (row := self._row_of.get(str(item_id))) is None:
            raise EgesError(f"Item {item_id!r} is not in the version of {self.date}.")
        found, scores = nearest(self._vectors[[row]], np.array([row]), self._vectors, k)
        ids = self._items["item_id"].take(found[0])
        ranks = np.arange(1, len(ids) + 1)
        return pa.table({"rank": ranks, "neighbor_id": ids, "score": scores[0]}).to_pandas()

    def embed(self, values: Mapping[str, Any]) -> Floats:
        """The vector of an item that no run has seen, from its fields. A value may be a list."""
        if unknown := sorted(values.keys() - self.fields):
            raise EgesError(f"Unknown field {unknown[0]!r}. This version has: {self.fields}.")
        codes = [fields.encode(name, _as_column(values[name]), self._side) for name in values]
        if all((field == fields.ABSENT).all() for field in codes):
            raise EgesError(f"None of the values {dict(values)} was seen in training.")
        vector: Floats = fields.cold_vectors(codes, to_matrix(self._side["embedding"]))[0][0]
        return unit(vector) if self.manifest["settings"]["model"]["smoothing"] else vector

    def samples(self) -> pa.RecordBatchReader:
        """What this version was trained on, streamed as one row for each sample."""
        work = {stage: self._warehouse.locate(at) for stage, at in self.manifest["work"].items()}
        negatives = self.manifest["settings"]["samples"]["negatives"]
        return flatten(work["samples"], work["graph"], self.fields, negatives)

    def _read(self, table: str) -> pa.Table:
        return storage.read_table(f"{self.path}/{table}")

    @cached_property
    def _items(self) -> pa.Table:
        return self._read("items")

    @cached_property
    def _side(self) -> pa.Table:
        return self._read("side").combine_chunks()

    @cached_property
    def _vectors(self) -> Floats:
        return unit(to_matrix(self._items["embedding"]))

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self._items["item_id"].to_pylist())}


def _as_column(value: Any) -> pa.Array:
    listed = value if isinstance(value, list | tuple | set | np.ndarray) else [value]
    texts = [str(one).lower() if isinstance(one, bool | np.bool_) else str(one) for one in listed]
    return pa.array([texts], pa.list_(pa.string()))
