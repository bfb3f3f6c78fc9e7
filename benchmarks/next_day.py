"""Times the stages up to the graph on daily files: a first run, and then the next day.

    .venv/bin/python benchmarks/next_day.py FOLDER

Each run is a process of its own, so Spark's start is part of `ingest`.
"""

import datetime as dt
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from eges.cli.shop import CONFIG, DAYS, FIRST_DAY, write_shop
from eges.core.config_file import load_config
from eges.core.stages import STAGES
from eges.jobs.runner import Run

WINDOW = DAYS - 1


def write_days(folder: Path) -> None:
    write_shop(folder, models=463, visits=1_800_000)
    events = pd.read_csv(folder / "events.csv")
    for day, rows in events.groupby(events.time.str[:10]):
        rows.to_csv(folder / f"{day}.csv", index=False)
    (folder / "eges.toml").write_text(CONFIG.replace("events.csv", "{date}.csv"))


def time_stages(folder: Path, days: int) -> str:
    date = dt.date.fromisoformat(FIRST_DAY) + dt.timedelta(days - 1)
    run = Run(str(date), load_config(folder / "eges.toml", [f"graph.window_days={WINDOW}"]), date)
    lines = [str(date)]
    for stage in STAGES[:3]:
        started = time.perf_counter()
        events = run.stage(stage, lambda *_: None)[0].figures.get("events")
        took = time.perf_counter() - started
        lines.append(f"{stage.name:>10} {took:6.1f} s" + (f"  {events:,} events" if events else ""))
    return "\n".join(lines)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not (folder / "eges.toml").exists():
        write_days(folder)
    shutil.rmtree(folder / "warehouse", ignore_errors=True)
    for days in (WINDOW, WINDOW + 1):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(time_stages, folder, days).result())
