"""Why a row is set aside, and when there are too many such rows to go on."""

from collections import Counter

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from eges.core.errors import EgesError
from eges.jobs.reading import values

ANONYMOUS = "anonymous"
_UNKNOWN_AVAILABILITY = "unknown_availability"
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
    _UNKNOWN_AVAILABILITY: "has an availability that is not true, false, yes, no or a stock "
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


def set_aside(rows: DataFrame) -> DataFrame:
    return rows.where(F.col("reason").isNotNull()).select("file", "reason", "value", "row")


class Counts:
    """Rows, and those of them that are set aside for each reason."""

    def __init__(self) -> None:
        self.rows = 0
        self.set_aside: Counter[str] = Counter()
        self._examples: dict[str, tuple[int, str, str | None]] = {}

    def add(self, reason: str | None, rows: int, file: str, value: str | None) -> None:
        self.rows += rows
        if reason:
            self.set_aside[reason] += rows
            if rows > self._examples.get(reason, (0,))[0]:
                self._examples[reason] = rows, file, value

    @property
    def malformed(self) -> int:
        return self.set_aside.total() - self.set_aside[ANONYMOUS]

    def are_too_malformed(self, max_share: float) -> bool:
        return (
            self.malformed > max(_TOLERATED_ROWS, max_share * self.rows)
            or 0 < self.malformed == self.rows - self.set_aside[ANONYMOUS]
            # Without its row, an item would be recommended although it may be unavailable.
            or _UNKNOWN_AVAILABILITY in self.set_aside
        )

    def refusal(self, location: str) -> EgesError:
        found = self.set_aside.keys() & MALFORMED.keys()
        reason = max(found, key=lambda r: (r == _UNKNOWN_AVAILABILITY, self.set_aside[r], r))
        _, file, value = self._examples[reason]
        shown = f" ({value[:60]!r})" if value else ""
        return EgesError(
            f"{self.malformed:,} of {self.rows:,} rows are malformed. A row of {file}{shown} "
            f"{MALFORMED[reason]}. All of them are in {location}."
        )
