"""When runs start, and which day each handles.

Airflow's own timetables make a run's logical date the time of a tick. A backfill compares that
with midnight in Airflow's zone, so a 00:30 schedule loses its last day and a shop in Tokyo its
first. Here the logical date is that very midnight of the day handled, whenever the run starts.
"""

import datetime as dt
from dataclasses import asdict, dataclass
from typing import Any, Self
from zoneinfo import ZoneInfo

import pendulum
from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import timezone as airflow_zone
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from croniter import CroniterError, croniter

from eges.core.errors import EgesError

DAY = dt.timedelta(1)
_MOMENT = dt.timedelta(microseconds=1)


@dataclass
class DayBefore(Timetable):
    """At the first tick of a day, in the shop's zone, runs the day before."""

    cron: str
    timezone: str

    @property
    def summary(self) -> str:
        return f"{self.cron} ({self.timezone})"

    def serialize(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(**data)

    def validate(self) -> None:
        try:
            self._first_run_from(dt.date(2024, 1, 1))
        except CroniterError:
            raise EgesError(
                f"airflow.schedule: {self.cron!r} is not a cron expression that ever fires. "
                'Write one such as "30 0 * * *".'
            ) from None

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval(_logical_date(_day_before(run_after, self.timezone)), run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        earliest = []
        if last_automated_data_interval:
            earliest.append(_day_named(last_automated_data_interval.start) + DAY)
        if restriction.earliest:
            earliest.append(_day_named(restriction.earliest - _MOMENT) + DAY)
        if not (restriction.catchup and earliest):
            earliest.append(self._latest_due_day())
        run = self._first_run_from(max(earliest))
        if restriction.latest and run.start > restriction.latest:
            return None
        return DagRunInfo.interval(*run)

    def _first_run_from(self, day: dt.date) -> DataInterval:
        """From the logical date to the start. Ticks are found on the wall clock, free of DST."""
        day_end = dt.datetime.combine(day + DAY, dt.time())
        tick = croniter(self.cron, day_end - dt.timedelta(seconds=1)).get_next(dt.datetime)
        start = tick.replace(tzinfo=ZoneInfo(self.timezone)).astimezone(dt.UTC)
        return DataInterval(_logical_date(tick.date() - DAY), pendulum.instance(start))

    def _latest_due_day(self) -> dt.date:
        now = pendulum.now(self.timezone).naive()
        tick: dt.datetime = croniter(self.cron, now).get_prev(dt.datetime)
        return tick.date() - DAY


class TimetablePlugin(AirflowPlugin):
    """The scheduler loads only the timetables that a plugin lists."""

    name = "eges_timetable"
    timetables = [DayBefore]  # noqa: RUF012


def choose_day(
    parameter: str | None, logical_date: dt.datetime | None, run_after: dt.datetime, timezone: str
) -> dt.date:
    """A manual run may have no logical date, or the UI's default of now, which has not ended."""
    if parameter:
        return dt.date.fromisoformat(parameter)
    finished = _day_before(run_after, timezone)
    return min(_day_named(logical_date), finished) if logical_date else finished


def _day_before(moment: dt.datetime, timezone: str) -> dt.date:
    return moment.astimezone(ZoneInfo(timezone)).date() - DAY


def _logical_date(day: dt.date) -> pendulum.DateTime:
    return airflow_zone.parse(day.isoformat())  # as Airflow reads --from-date and --to-date


def _day_named(logical_date: dt.datetime) -> dt.date:
    return logical_date.astimezone(_logical_date(logical_date.date()).tzinfo).date()
