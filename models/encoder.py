"""An item's vector H from its id and its side information (Wang et al., KDD 2018, section 2).

    BGE   H = W0[item]
    GES   H = mean over s of Ws[value of field s]          s = 0 is the item's id
    EGES  H = sum over s of softmax(A[item])[s] Ws[...]    A holds free weights for each item

A field without a value is left out of the mean, and one with several gives their mean.
"""

from collections.abc import Sequence

import tensorflow as tf


def field_weights(sides: Sequence[tf.Tensor], attention: tf.Tensor | None) -> tf.Tensor:
    """The share of the id and of each field: [..., 1 + fields].

    sides: each field's codes, [..., width]. attention: rows of A, or None for equal shares.
    """
    has_field = [tf.reduce_any(codes >= 0, axis=-1) for codes in sides]
    present = tf.stack([tf.ones_like(has_field[0]), *has_field], axis=-1)
    logits = tf.zeros(present.shape) if attention is None else attention
    return tf.nn.softmax(tf.where(present, logits, -1e9))


def encode(
    id_vectors: tf.Tensor,  # [..., dim]
    side_vectors: Sequence[tf.Tensor],  # for each field, [..., width, dim]
    sides: Sequence[tf.Tensor],
    attention: tf.Tensor | None,
) -> tf.Tensor:
    """H: [..., dim]."""
    if not sides:
        return id_vectors
    weights = field_weights(sides, attention)
    vector = weights[..., :1] * id_vectors
    for field, (vectors, codes) in enumerate(zip(side_vectors, sides, strict=True), start=1):
        present = tf.cast(codes >= 0, tf.float32)
        shares = present / tf.maximum(tf.reduce_sum(present, axis=-1, keepdims=True), 1)
        shares *= weights[..., field, None]
        vector += tf.reduce_sum(shares[..., None] * vectors, axis=-2)
    return vector
