"""Skip-gram with negative sampling: the sigmoid cross-entropy of H . Z against the label."""

from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from eges.core.tiles import NEGATIVE, POSITIVE


@tf.custom_gradient  # type: ignore[untyped-decorator]
def logits(targets: tf.Tensor, contexts: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """[tiles, L, dim] and [tiles, C, dim] give [tiles, L, C]."""

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Folded into the product, the transpose would send it to a kernel of half the speed.
        (transposed,) = xla.optimization_barrier(tf.linalg.matrix_transpose(upstream))
        return tf.matmul(upstream, contexts), tf.matmul(transposed, targets)

    return tf.matmul(targets, contexts, transpose_b=True), gradients


def loss(scores: tf.Tensor, labels: tf.Tensor, negatives: int) -> tf.Tensor:
    """The sum over all samples. A target's negatives count as `negatives` for each positive."""
    positive = tf.cast(tf.equal(labels, POSITIVE), tf.float32)
    negative = tf.cast(tf.equal(labels, NEGATIVE), tf.float32)
    wanted = negatives * tf.reduce_sum(positive, axis=-1, keepdims=True)
    drawn = tf.maximum(tf.reduce_sum(negative, axis=-1, keepdims=True), 1)
    weights = positive + negative * (wanted / drawn)
    return tf.reduce_sum(weights * tf.nn.softplus((negative - positive) * scores))
