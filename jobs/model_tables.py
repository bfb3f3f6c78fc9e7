"""Writes a fitted model as tables. A row that training never reached is left out of all of them."""

import numpy as np
import pyarrow as pa

from eges.core import storage
from eges.core.arrays import Floats, Ints, to_lists
from eges.core.errors import EgesError
from eges.core.fields import ABSENT, cold_vectors
from eges.jobs.job import Figures, Job
from eges.models.trainer import Trainer

ID_FIELD = "(id)"  # the item's own vector, in the table of weights
_BLOCK = 1 << 16


def write_model_tables(job: Job, trainer: Trainer, items: pa.Table, codes: list[Ints]) -> Figures:
    """Writes `vectors`, `weights`, `side` and `context`."""
    side_table, side_trained = trainer.sides.values.numpy(), trainer.sides.trained()
    codes = [np.where(side_trained[field], field, ABSENT) for field in codes]
    is_warm = np.zeros(len(items), bool)
    is_warm[np.flatnonzero(trainer.ids.trained())] = True
    vectors, weights = _embed_all(trainer, np.flatnonzero(is_warm), len(items), codes, side_table)
    if not np.isfinite(vectors).all():
        raise EgesError("Training gave vectors that are not finite. Lower train.learning_rate.")

    kept = np.flatnonzero(weights.any(axis=1))
    described = items.select(["item", "item_id", "events"]).take(kept)
    described = described.append_column("is_cold", pa.array(~is_warm[kept]))
    _write_vectors(job, "vectors", described, vectors[kept])

    owners, shares = np.nonzero(weights)
    names = pa.array([ID_FIELD, *job.config.fields]).take(shares)
    table = {"item_id": items["item_id"].take(owners), "field": names}
    storage.write_table(
        job.output("weights"), pa.table(table | {"weight": weights[owners, shares]})
    )

    rows = np.flatnonzero(side_trained)
    values = storage.read_table(job.input("graph", "side_values"))
    _write_vectors(job, "side", values.take(rows), side_table[rows])

    rows = np.flatnonzero(trainer.contexts.trained())
    contexts = trainer.contexts.values.numpy()[rows]
    _write_vectors(job, "context", items.select(["item_id"]).take(rows), contexts)
    warm = int(is_warm.sum())
    return {"warm_items": warm, "cold_items": len(kept) - warm, "left_out": len(items) - len(kept)}


def _embed_all(
    trainer: Trainer, warm: Ints, count: int, codes: list[Ints], side_table: Floats
) -> tuple[Floats, Floats]:
    """Every item's vector and weights. One with neither training nor fields has no weight."""
    vectors = np.zeros((count, side_table.shape[1]), np.float32)
    weights = np.zeros((count, 1 + len(codes)), np.float32)
    if codes:
        cold = np.setdiff1d(np.arange(count), warm)
        vectors[cold], has_field = cold_vectors([field[cold] for field in codes], side_table)
        weights[cold, 1:] = has_field / np.maximum(has_field.sum(axis=1, keepdims=True), 1)
    for rows in np.array_split(warm, len(warm) // _BLOCK + 1):
        vectors[rows], weights[rows] = trainer.embed(rows, [field[rows] for field in codes])
    return vectors, weights


def _write_vectors(job: Job, name: str, keys: pa.Table, vectors: Floats) -> None:
    storage.write_table(job.output(name), keys.append_column("embedding", to_lists(vectors)))
