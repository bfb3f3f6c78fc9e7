"""Skip-gram with negative sampling: the sigmoid cross-entropy of H . Z against the label."""

import tensorflow as tf

from eges.core.tiles import NEGATIVE, POSITIVE


def logits(targets: tf.Tensor, contexts: tf.Tensor) -> tf.Tensor:
    """[tiles, L, dim] and [tiles, C, dim] give [tiles, L, C]."""
    return tf.matmul(targets, contexts, transpose_b=True)


def loss(scores: tf.Tensor, labels: tf.Tensor, negatives: int) -> tf.Tensor:
    """The sum over all samples. A target's negatives count as `negatives` for each positive."""
    positive = tf.cast(tf.equal(labels, POSITIVE), tf.float32)
    negative = tf.cast(tf.equal(labels, NEGATIVE), tf.float32)
    wanted = negatives * tf.reduce_sum(positive, axis=-1, keepdims=True)
    drawn = tf.maximum(tf.reduce_sum(negative, axis=-1, keepdims=True), 1)
    weights = positive + negative * (wanted / drawn)
    return tf.reduce_sum(weights * tf.nn.softplus((negative - positive) * scores))
