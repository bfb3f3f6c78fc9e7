"""An embedding table that learns by row-wise Adagrad or SGD, touching only a step's rows."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from eges.core.arrays import Flags, Floats

# Keeps a row's first steps in proportion to its gradient while that is still tiny.
EPSILON = 1e-6
LEARNING_RATES = {"adagrad": 0.15, "sgd": 0.025}
_SGD_LIMIT = 10  # in rates; only a row that is all over a batch comes near it


def default_rate(optimizer: str, has_fields: bool) -> float:
    """Without fields, an id's row is the whole vector, so a step moves the item further."""
    return LEARNING_RATES[optimizer] / (1 if has_fields else 2)


class Gradient(NamedTuple):
    """Row indices[..., s] has the gradient shares[..., s] * direction, kept as its two factors."""

    indices: tf.Tensor  # [..., slots]
    shares: tf.Tensor  # [..., slots]
    direction: tf.Tensor  # [..., width]

    @classmethod
    def of_rows(cls, indices: tf.Tensor, direction: tf.Tensor) -> "Gradient":
        return cls(indices[..., None], tf.ones((*indices.shape, 1)), direction)


class Table:
    def __init__(self, initial: Floats, optimizer: str, relative_rate: float = 1) -> None:
        self._optimizer, self._relative_rate = optimizer, relative_rate
        self.values = tf.Variable(initial, dtype=tf.float32)  # [rows, width]
        self._squares = tf.Variable(tf.zeros(len(initial)))  # each row's squared gradients so far
        self._step_norms = tf.Variable(tf.zeros(len(initial)))  # scratch; zero between steps

    @property
    def state(self) -> list[tf.Variable]:
        """What a checkpoint must hold."""
        return [self.values, self._squares]

    def rows(self, indices: tf.Tensor) -> tf.Tensor:
        """An absent (negative) index reads row 0; the caller gives that value no weight."""
        return tf.gather(self.values, tf.maximum(indices, 0))

    def update(self, gradient: Gradient, rate: tf.Tensor) -> None:
        """Indices may repeat. However often one does, Adagrad moves it by at most `rate` (RMS)."""
        indices, shares, direction = tf.maximum(gradient.indices, 0), *gradient[1:]
        places = indices[..., None]
        squares = tf.square(shares) * tf.reduce_mean(tf.square(direction), axis=-1)[..., None]
        self._squares.scatter_nd_add(places, squares)
        # The sum of a row's gradient norms bounds the norm of their sum. Without it, a brand
        # that is on n items of a batch would take a step of up to sqrt(n) times the rate.
        self._step_norms.scatter_nd_add(places, tf.sqrt(squares))
        step_norms = tf.gather(self._step_norms, indices)
        if self._optimizer == "sgd":
            scale = 1 / tf.maximum(step_norms / _SGD_LIMIT, 1)
        else:
            history = tf.gather(self._squares, indices)
            scale = tf.math.rsqrt(history + tf.square(step_norms) + EPSILON)
        steps = (-rate * self._relative_rate * scale * shares)[..., None] * direction[..., None, :]
        self.values.scatter_nd_add(places, steps)
        # Written from the values just read, so that XLA orders the two and copies nothing.
        self._step_norms.scatter_nd_update(places, tf.minimum(step_norms, 0))

    def trained(self) -> Flags:
        """Which rows have had a gradient. The others still hold their random start."""
        return np.asarray(self._squares.numpy() > 0)
