"""Each item's strongest links in the graph: the part of it that ranking reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from eges.core.arrays import Floats, Ints
from eges.core.fields import ABSENT

MAX_LINKS = 64
_STEP_LINKS = 24  # two steps over all links would cost seven times as much


@dataclass(frozen=True)
class Links:
    """Item i has links offsets[i] to offsets[i + 1], the strongest first."""

    offsets: Ints
    targets: Ints
    weight: Floats  # of both directions together
    forward: Floats  # the part in which the target came after the item

    @classmethod
    def strongest(cls, forward: sparse.csr_array) -> Self:
        """From weights by [earlier item, later item]."""
        # As complex numbers, the two weights of a pair stay together.
        both = ((forward + forward.T) + 1j * forward).astype(np.complex64).tocsr()
        both.sort_indices()
        counts = np.diff(both.indptr)
        owners = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
        # Positive floats sort as their bits do, which makes one key of owner and strength.
        strength = (both.data.real + both.data.imag).view(np.int32)
        order = np.argsort((owners << 32) - strength, kind="stable")
        kept = order[_places(both.indptr) < MAX_LINKS]
        offsets = np.append(0, np.cumsum(np.minimum(counts, MAX_LINKS)))
        return cls(offsets, both.indices[kept], both.data.real[kept], both.data.imag[kept])

    def to_arrow(self) -> dict[str, pa.Array]:
        columns = {"targets": self.targets, "weight": self.weight, "forward": self.forward}
        return {
            f"link_{name}": pa.LargeListArray.from_arrays(self.offsets, values)
            for name, values in columns.items()
        }

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        lists = [table[f"link_{n}"].combine_chunks() for n in ("targets", "weight", "forward")]
        return cls(np.asarray(lists[0].offsets), *(np.asarray(one.flatten()) for one in lists))

    def of(self, items: Ints) -> Ints:
        """The items' link targets, padded with `ABSENT`: [items, MAX_LINKS]."""
        chosen = self._matrix(self.weight)[items]
        padded = np.full((len(items), MAX_LINKS), ABSENT)
        padded[np.arange(MAX_LINKS) < np.diff(chosen.indptr)[:, None]] = chosen.indices
        return padded

    def between(self, items: Ints, others: Ints) -> tuple[Floats, Floats, Floats]:
        """For items [Q] and others [Q, C]: weight, forward weight, and a two-step walk's chance."""
        owners = np.arange(len(items)).repeat(others.shape[1])

        def look_up(rows: sparse.csr_array) -> Floats:
            rows.sum_duplicates()  # sorts each row, so that a look-up is a binary search
            return np.asarray(rows[owners, others.ravel()]).reshape(others.shape)

        weight, forward = self._matrix(self.weight)[items], self._matrix(self.forward)[items]
        return look_up(weight), look_up(forward), look_up(self._step[items] @ self._step)

    def _matrix(self, values: Floats) -> sparse.csr_array:
        size = len(self.offsets) - 1
        return sparse.csr_array((values, self.targets, self._narrow_offsets), shape=(size, size))

    @cached_property
    def _narrow_offsets(self) -> Ints:
        """Of the targets' type, or SciPy would widen, and so copy, the targets on every use."""
        return self.offsets.astype(self.targets.dtype if len(self.targets) < 2**31 else np.int64)

    @cached_property
    def _step(self) -> sparse.csr_array:
        step = self._matrix(np.where(_places(self.offsets) < _STEP_LINKS, self.weight, 0)).copy()
        step.eliminate_zeros()
        return sparse.diags_array(1 / np.maximum(step.sum(axis=1), 1e-12)) @ step


def _places(offsets: Ints) -> Ints:
    """Each element's place in its own list."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
