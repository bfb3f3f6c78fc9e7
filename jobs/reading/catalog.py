"""The catalogue's rows, parsed."""

from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from eges.core.config import Catalog
from eges.core.fields import side_column
from eges.jobs.reading import faults, values


def wanted_columns(catalog: Catalog) -> dict[str, str]:
    return {"item": catalog.item} | {side_column(i): name for i, name in enumerate(catalog.fields)}


def parse(frame: DataFrame, sides: list[str]) -> DataFrame:
    """`item_id` and a list of values for each field, then the columns of a set-aside row."""
    rows = frame.withColumn("item_id", values.text(frame, "item"))
    return rows.select(
        "item_id",
        *(values.text_list(frame, side).alias(side) for side in sides),
        "file",
        faults.row_fault(F.col("item_id")).alias("reason"),
        F.col("item_id").alias("value"),
        F.coalesce("broken", F.to_json(F.struct("item", *sides))).alias("row"),
    )


def one_row_each(rows: DataFrame, sides: list[str]) -> DataFrame:
    """Of an item's rows, the one with the most fields wins, then the one whose values sort last.

    Unlike "the last row", this does not depend on the order of rows or files.
    """
    filled = reduce(Column.__add__, [F.when(F.size(side) > 0, 1).otherwise(0) for side in sides])
    best = rows.groupBy("item_id").agg(F.max(F.struct(filled, *sides)).alias("best"))
    return best.select("item_id", *(F.col("best")[side].alias(side) for side in sides))
