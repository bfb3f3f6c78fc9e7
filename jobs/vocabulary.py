"""Numbers the items and encodes their side information."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eges.core import fields
from eges.core.arrays import Ints, to_lists, to_matrix


def number_items(counts: pa.Table, catalog: pa.Table | None) -> pa.Table:
    """(item, item_id, events) for each item of either table, the most frequent first."""
    if catalog is not None:
        counts = counts.join(catalog.select(["item_id"]), "item_id", join_type="full outer")
    items = pa.table({"item_id": counts["item_id"], "events": counts["events"].fill_null(0)})
    items = items.sort_by([("events", "descending"), ("item_id", "ascending")])
    return items.add_column(0, "item", pa.array(np.arange(len(items), dtype=np.int32)))


def add_side_codes(
    items: pa.Table, in_graph: int, catalog: pa.Table, names: list[str]
) -> tuple[pa.Table, pa.Table]:
    """The items with a column of codes for each field, and the vocabulary of those codes.

    Only the first `in_graph` items are trained, so only their values get a row.
    """
    described = catalog.take(pc.index_in(items["item_id"], catalog["item_id"]))
    columns = [described[fields.side_column(i)].combine_chunks() for i in range(len(names))]
    vocabulary = fields.build_vocabulary(names, [column[:in_graph] for column in columns])
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        codes = to_lists(fields.encode(name, column, vocabulary))
        items = items.append_column(fields.side_column(position), codes)
    return items, vocabulary


def side_codes(table: pa.Table) -> list[Ints]:
    """Each field's codes, from a table that `add_side_codes` made."""
    return [to_matrix(table[name]) for name in table.column_names if name.startswith("side_")]
