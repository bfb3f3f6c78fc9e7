"""Why a row is set aside, and when there are too many such rows to go on."""

from collections.abc import Mapping
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from eges.core.errors import EgesError
from eges.jobs.reading import values

SET_ASIDE = "file string, reason string, value string, row string"
ANONYMOUS = "anonymous"
_TOLERATED_ROWS = 10

# reason -> the cause and the mend. An anonymous row is unusable, but nothing is wrong with it.
MALFORMED = {
    "broken_row": "is cut short or has the wrong number of cells. Check the file's quoting",
    "no_item": "has no item id. Check the `item` column",
    "not_utf8": "has bytes that are not UTF-8. Save the file as UTF-8",
    "rounded_id": "has an id that was rounded as a number. Export ids as text",
    "unreadable_time": "has a time that is not in ISO or epoch form. Set events.time_format, "
    "such as 'dd/MM/yyyy HH:mm' or 'MM/dd/yyyy HH:mm'",
    "implausible_time": "has a time before 1980 or in the future. Check events.time and "
    "events.time_format",
    "unknown_availability": "has an availability that is not true, false, yes, no or a stock "
    "level. Check catalog.available",
}


def row_fault(item: Column) -> Column:
    """What can be wrong with a row of any source. Further `when` clauses may follow."""
    return (
        F.when(F.col("broken").isNotNull(), "broken_row")
        .when(item.isNull(), "no_item")
        .when(item.contains("\ufffd"), "not_utf8")
        .when(values.lost_digits(item), "rounded_id")
    )


def reason_counts() -> list[Column]:
    """Aggregates that count all `rows`, and those with each reason."""
    reasons = [*MALFORMED, ANONYMOUS]
    return [
        F.count("*").alias("rows"),
        *(F.count_if(F.col("reason") == r).alias(r) for r in reasons),
    ]


def found_reasons(counts: Mapping[str, int]) -> dict[str, int]:
    return {reason: counts[reason] for reason in [*MALFORMED, ANONYMOUS] if counts[reason]}


def refuse_if_malformed(
    counts: Mapping[str, int], max_share: float, set_aside: DataFrame, location: str
) -> None:
    malformed = sum(counts[reason] for reason in MALFORMED)
    too_many = malformed > max(_TOLERATED_ROWS, max_share * counts["rows"])
    # Without its row, an item would be recommended although it may be unavailable.
    too_many |= counts["unknown_availability"] > 0
    if not (too_many or 0 < malformed == counts["rows"] - counts[ANONYMOUS]):
        return
    reason = max(
        MALFORMED, key=lambda r: (r == "unknown_availability" and counts[r] > 0, counts[r])
    )
    example = set_aside.where(F.col("reason") == reason).head(1)[0]
    shown = f" ({example.value[:60]!r})" if example.value else ""
    raise EgesError(
        f"{malformed:,} of {counts['rows']:,} rows are malformed. A row of "
        f"{unquote(example.file).removeprefix('file://')}{shown} {MALFORMED[reason]}. "
        f"All of them are in {location}."
    )
