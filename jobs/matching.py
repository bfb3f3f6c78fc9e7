"""Matches the rows of two runs' tables by their ids, since each run numbers its items anew."""

import numpy as np
import pyarrow as pa

from eges.core.arrays import Ints


def match(ours: pa.Table, theirs: pa.Table, keys: list[str]) -> tuple[Ints, Ints]:
    """The rows of each that have the same keys, in the order of ours."""
    one, other = (
        table.select(keys).append_column(name, [np.arange(len(table))])
        for name, table in (("ours", ours), ("theirs", theirs))
    )
    both = one.join(other, keys, join_type="inner").sort_by("ours")
    return both["ours"].to_numpy(), both["theirs"].to_numpy()
