"""The first task: waits for the day's data, and skips a closed day."""

import datetime as dt
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from eges.core.errors import EgesError
from eges.core.stages import STAGES
from eges.dags.arrival import awaited
from eges.dags.operators import RunTask


class WaitForData(RunTask, BaseSensorOperator):
    """Gives its worker back between looks. Its deadline is the day's, not the task's."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(mode="reschedule", timeout=dt.timedelta(days=30), **kwargs)

    def poke(self, context: Context) -> bool:
        run = self.run_of(context)
        assert run.date
        if run.config.calendar.is_closed(run.date):
            raise AirflowSkipException(f"{run.date} is a closed day.")
        try:
            now = dt.datetime.now(dt.UTC)
            missing = awaited(run.config, run.date, context["dag_run"].run_after, now)
        except EgesError as error:
            run.record.begin(STAGES[0].name)  # a cleared run forgets what it once published
            run.record.fail(self.task_id, error)
            raise AirflowFailException(str(error)) from None  # no retries
        self.log.info(f"Waiting for {missing}." if missing else f"{run.date} is ready.")
        return not missing
