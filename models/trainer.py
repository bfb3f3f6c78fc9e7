"""The model's tables and the compiled steps that fit them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from eges.core.arrays import Floats, Ints
from eges.core.tiles import POSITIVE, Tiles
from eges.models import encoder, objective
from eges.models.draws import derive, random_rows
from eges.models.table import Gradient, Table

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
        optimizer: str = "adagrad",
        id_prior: float = 0,
        weight_rate: float = 1,
        keys: Ints | None = None,
    ) -> None:
        """`keys` names each id and side value, which then starts from the same row every day."""
        names = np.arange(items + side_values) if keys is None else keys

        def table(number: int, rows: int) -> Table:
            start = random_rows(derive(seed, -number), names[:rows], dim, INITIAL_SCALE)
            return Table(start, optimizer)

        self.items = items
        self.inputs = table(1, items + side_values)  # the ids, then the side values
        self.contexts = table(2, items)
        self.attention = None
        if fields and learn_weights:
            prior = np.tile(np.array([id_prior, *[0] * fields], np.float32), (items, 1))
            self.attention = Table(prior, optimizer, weight_rate)
        self._negatives = negatives
        self.compiled_steps = tf.function(self._steps, jit_compile=True, autograph=False)
        # Compiled too, because the rounding of eager kernels depends on environment variables.
        self._compiled_embed = tf.function(self._embed, jit_compile=True, autograph=False)

    @property
    def state(self) -> list[tf.Variable]:
        """What a checkpoint must hold."""
        tables = filter(None, (self.inputs, self.contexts, self.attention))
        return [variable for table in tables for variable in table.state]

    def fit(self, batches: Tiles, rates: Floats) -> float:
        """One step for each batch; every array has the steps as its first axis.

        Returns the loss for each positive, on a few tiles of each batch before learning from them.
        """
        return float(self.compiled_steps(batches, rates))

    def embed(self, items: Ints, sides: Sequence[Ints]) -> tuple[Floats, Floats]:
        """The items' vectors, [items, dim], and weights, [items, 1 + fields]."""
        vectors, weights = self._compiled_embed(items, sides)
        return vectors.numpy(), weights.numpy()

    def gradients(self, batch: Tiles) -> tuple[tf.Tensor, dict[Table, Gradient]]:
        """The logits, and each table's gradient for only the rows that the batch reads."""
        slots = encoder.slots(batch.targets, batch.sides, self.items)
        rows, contexts = self.inputs.rows(slots), self.contexts.rows(batch.contexts)
        attention = self._attention(batch.targets, batch.sides)
        with tf.GradientTape(watch_accessed_variables=False) as sharing:
            sharing.watch(attention)
            weights = encoder.field_weights(batch.sides, attention)
            shares = encoder.slot_shares(batch.sides, weights)
        # H is linear in the rows and in the shares, so the chain rule across it is two products.
        targets = encoder.encode(rows, shares)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([targets, contexts])
            scores = objective.logits(targets, contexts)
            loss = objective.loss(scores, batch.labels, self._negatives)
        by_target, by_context = tape.gradient(loss, [targets, contexts])
        gradients = {
            self.inputs: Gradient(slots, shares, by_target),
            self.contexts: Gradient.of_rows(batch.contexts, by_context),
        }
        if self.attention:
            by_share = tf.einsum("tlsd,tld->tls", rows, by_target)
            by_attention = sharing.gradient(shares, attention, by_share)
            gradients[self.attention] = Gradient.of_rows(batch.targets, by_attention)
        return scores, gradients

    def _attention(self, items: tf.Tensor, sides: Sequence[tf.Tensor]) -> tf.Tensor:
        if self.attention:
            return self.attention.rows(items)
        return tf.zeros((*items.shape, 1 + len(sides)))

    def _embed(self, items: tf.Tensor, sides: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        weights = encoder.field_weights(sides, self._attention(items, sides))
        rows = self.inputs.rows(encoder.slots(items, sides, self.items))
        return encoder.encode(rows, encoder.slot_shares(sides, weights)), weights

    def _steps(self, batches: Tiles, rates: tf.Tensor) -> tf.Tensor:
        # No table may be read outside this loop, or XLA copies it on every call.
        def learn(step: tf.Tensor, loss: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = batches.map(lambda array: array[step])
            scores, gradients = self.gradients(batch)
            for table, gradient in gradients.items():
                table.update(gradient, rates[step])
            loss += objective.loss(scores[:LOSS_TILES], batch.labels[:LOSS_TILES], self._negatives)
            return step + 1, loss

        _, loss = tf.while_loop(lambda step, _: step < rates.shape[0], learn, (0, 0.0))
        is_positive = tf.equal(batches.labels[:, :LOSS_TILES], POSITIVE)
        return loss / tf.maximum(tf.math.count_nonzero(is_positive, dtype=tf.float32), 1)
