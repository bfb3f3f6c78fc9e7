"""The model's tables and the compiled steps that fit them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from eges.core.arrays import Floats, Ints
from eges.core.tiles import POSITIVE, Tiles
from eges.models import encoder, objective
from eges.models.adagrad import Table

# Far above word2vec's. From a tiny start, rows line up along a few strong directions; from this
# one they keep enough of their own to tell close neighbours from the rest of their cluster.
INITIAL_SCALE = 0.2
# Gradients need no logarithm. Reporting the loss of a whole batch would take a third of a step.
LOSS_TILES = 2


class Trainer:
    """BGE when there are no fields; otherwise EGES, or GES without `learn_weights`."""

    def __init__(
        self,
        *,
        items: int,
        side_values: int,
        fields: int,
        learn_weights: bool,
        dim: int,
        negatives: int,
        seed: int,
    ) -> None:
        random = np.random.default_rng(seed)

        def table(rows: int) -> Table:
            return Table(random.standard_normal((rows, dim), np.float32) * INITIAL_SCALE)

        self.ids, self.contexts, self.sides = table(items), table(items), table(max(side_values, 1))
        self.attention = (
            Table(np.zeros((items, 1 + fields), np.float32)) if fields and learn_weights else None
        )
        self._negatives = negatives
        self.compiled_steps = tf.function(self._steps, jit_compile=True, autograph=False)
        # Compiled too, because the rounding of eager kernels depends on environment variables.
        self._compiled_embed = tf.function(self._embed, jit_compile=True, autograph=False)

    def fit(self, batches: Tiles, rates: Floats) -> float:
        """One step for each batch; every array has the steps as its first axis.

        Returns the loss for each positive, on a few tiles of each batch before learning from them.
        """
        return float(self.compiled_steps(batches, rates))

    def embed(self, items: Ints, sides: Sequence[Ints]) -> tuple[Floats, Floats]:
        """The items' vectors, [items, dim], and weights, [items, 1 + fields]."""
        vectors, weights = self._compiled_embed(items, sides)
        return vectors.numpy(), weights.numpy()

    def gradients(self, batch: Tiles) -> tuple[tf.Tensor, list[tuple[Table, Any, Any]]]:
        """The logits, and (table, indices, gradients) for only the rows that the batch reads."""
        ids, contexts = self.ids.rows(batch.targets), self.contexts.rows(batch.contexts)
        attention = self.attention.rows(batch.targets) if self.attention else None
        reads = [(self.ids, batch.targets, ids), (self.contexts, batch.contexts, contexts)]
        if self.attention:
            reads.append((self.attention, batch.targets, attention))
        if batch.sides:
            codes = tf.concat(batch.sides, axis=-1)
            sides = self.sides.rows(codes)
            reads.append((self.sides, codes, sides))

        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([rows for _, _, rows in reads])
            widths = [field.shape[-1] for field in batch.sides]
            side_vectors = tf.split(sides, widths, axis=-2) if widths else []
            targets = encoder.encode(ids, side_vectors, batch.sides, attention)
            scores = objective.logits(targets, contexts)
            loss = objective.loss(scores, batch.labels, self._negatives)
        gradients = tape.gradient(loss, [rows for _, _, rows in reads])
        return scores, [(t, i, g) for (t, i, _), g in zip(reads, gradients, strict=True)]

    def _embed(self, items: tf.Tensor, sides: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        attention = self.attention.rows(items) if self.attention else None
        side_vectors = [self.sides.rows(codes) for codes in sides]
        vectors = encoder.encode(self.ids.rows(items), side_vectors, sides, attention)
        weights = encoder.field_weights(sides, attention) if sides else tf.ones((*items.shape, 1))
        return vectors, weights

    def _steps(self, batches: Tiles, rates: tf.Tensor) -> tf.Tensor:
        # No table may be read outside this loop, or XLA copies it on every call.
        def learn(step: tf.Tensor, loss: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = batches.map(lambda array: array[step])
            scores, updates = self.gradients(batch)
            for table, indices, gradients in updates:
                table.update(indices, gradients, rates[step])
            loss += objective.loss(scores[:LOSS_TILES], batch.labels[:LOSS_TILES], self._negatives)
            return step + 1, loss

        _, loss = tf.while_loop(lambda step, _: step < rates.shape[0], learn, (0, 0.0))
        is_positive = tf.equal(batches.labels[:, :LOSS_TILES], POSITIVE)
        return loss / tf.maximum(tf.math.count_nonzero(is_positive, dtype=tf.float32), 1)
