"""The days that a run covers."""

import datetime as dt
import math
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

from eges.core.choices import LOOKBACK_DAYS
from eges.core.config import Config


@dataclass(frozen=True)
class Window:
    first_read: dt.date  # earlier than `first`, to catch sessions that run across midnight
    first: dt.date
    last: dt.date

    @classmethod
    def ending(cls, date: dt.date, config: Config) -> Self:
        first = date - dt.timedelta(config.graph.window_days - 1)
        tail = dt.timedelta(math.ceil(config.sessions.gap_minutes / (24 * 60)))
        return cls(first - tail, first, date)

    @property
    def first_seen(self) -> dt.date:
        """The earliest day that the window's own are judged against."""
        return self.first_read - dt.timedelta(LOOKBACK_DAYS)

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"


def today(config: Config) -> dt.date:
    return dt.datetime.now(ZoneInfo(config.events.timezone)).date()
