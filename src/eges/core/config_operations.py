"""The settings of unattended running: which days count, what is published and what is kept."""

import datetime as dt
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from eges.core.config_section import Section

Weekday: TypeAlias = Literal[
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
]


class Calendar(Section):
    """Days on which no data is expected. Backfills and the DAG skip them."""

    closed_weekdays: list[Annotated[Weekday, BeforeValidator(lambda day: str(day).lower())]] = []
    """As in `["saturday"]`."""
    closed_dates: list[dt.date] = []
    """As in `[2024-12-25]`."""

    def is_closed(self, day: dt.date) -> bool:
        return day in self.closed_dates or get_args(Weekday)[day.weekday()] in self.closed_weekdays


class Gate(Section):
    """What keeps a run from becoming current."""

    check_days: bool = True
    """Whether each input day is judged against the days before it."""
    accept_days: list[dt.date] = []
    """Days to use although they were judged corrupt, as in `[2024-01-05]`."""
    max_coverage_fall: float = Field(0.3, ge=0, le=1)
    """The share by which the number of available items with a vector may fall. 1 allows any."""
    max_recall_fall: float = Field(0.3, ge=0, le=1)
    """The share by which recall may fall, beyond what chance explains. 1 allows any."""
    min_shared_items: float = Field(0.2, ge=0, le=1)
    """With a smaller share of its ids in the nearest version, a run starts a new space."""


class Keep(Section):
    """What `eges clean` and the DAG leave in the warehouse."""

    version_days: NonNegativeFloat = 30
    """Versions and TensorBoard logs stay this long after they were written."""
    versions: PositiveInt = 3
    """The accepted versions of this many latest days stay whatever their age."""
    superseded_hours: NonNegativeFloat = 24
    """So does a version that was current this recently, since readers may still be on it."""
    runs: PositiveInt = 3
    """The intermediate data of this many last runs stays, and that of the current version."""
    report_days: NonNegativeFloat = 180
    """Reports stay this long."""
