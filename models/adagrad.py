"""An embedding table that learns by row-wise Adagrad, touching only the rows that a step used."""

import numpy as np
import tensorflow as tf

from eges.core.arrays import Flags, Floats

# Keeps a row's first steps in proportion to its gradient while that is still tiny.
EPSILON = 1e-6


class Table:
    def __init__(self, initial: Floats) -> None:
        self.values = tf.Variable(initial, dtype=tf.float32)  # [rows, width]
        self._squares = tf.Variable(tf.zeros(len(initial)))  # each row's squared gradients so far
        self._step_norms = tf.Variable(tf.zeros(len(initial)))  # scratch; zero between steps

    def rows(self, indices: tf.Tensor) -> tf.Tensor:
        """An absent (negative) index reads row 0; the caller gives that value no weight."""
        return tf.gather(self.values, tf.maximum(indices, 0))

    def update(self, indices: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """Indices may repeat. However often one does, its row moves by at most `rate` (RMS)."""
        indices = tf.reshape(tf.maximum(indices, 0), [-1, 1])
        gradients = tf.reshape(gradients, [-1, self.values.shape[1]])
        squares = tf.reduce_mean(tf.square(gradients), axis=1)
        self._squares.scatter_nd_add(indices, squares)
        # The sum of a row's gradient norms bounds the norm of their sum. Without it, a brand
        # that is on n items of a batch would take a step of up to sqrt(n) times the rate.
        self._step_norms.scatter_nd_add(indices, tf.sqrt(squares))
        step_norms = tf.gather(self._step_norms, indices)
        scale = tf.math.rsqrt(tf.gather(self._squares, indices) + tf.square(step_norms) + EPSILON)
        self.values.scatter_nd_add(indices, -rate * scale * gradients)
        # Written from the values just read, so that XLA orders the two and copies nothing.
        self._step_norms.scatter_nd_update(indices, tf.minimum(step_norms[:, 0], 0))

    def trained(self) -> Flags:
        """Which rows have had a gradient. The others still hold their random start."""
        return np.asarray(self._squares.numpy() > 0)
