"""The commands and their options."""

import datetime as dt
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import pyarrow.parquet as pq
import typer

import eges
from eges.cli.demo import run_demo
from eges.cli.pipeline import run_pipeline
from eges.cli.terminal import messages, show_logs
from eges.core import settings_reference, storage
from eges.core.config_file import load_config
from eges.core.errors import EgesError

app = typer.Typer(
    help="Daily item embeddings from behaviour logs.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _day_option(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        formats=["%Y-%m-%d"], metavar="DAY", help=help_text
    )
    return option


@app.command()
def run(
    config: Annotated[Path, typer.Argument(help="A TOML file.")],
    date: Annotated[
        dt.datetime | None,
        _day_option("YYYY-MM-DD. By default, the last finished day with events."),
    ] = None,
    warehouse: Annotated[
        str | None, typer.Option(metavar="DIR", help="By default, `warehouse` beside the config.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Overrides a setting. Repeatable."),
    ] = None,
) -> None:
    """Run every stage for one day and publish a version."""
    run_pipeline(load_config(config, overrides or (), warehouse), date and date.date())


@app.command()
def samples(
    warehouse: Annotated[str, typer.Argument(help="A warehouse with a published version.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="The Parquet file to write.")],
    date: Annotated[dt.datetime | None, _day_option("By default, the current version.")] = None,
) -> None:
    """Write a version's training samples with one row for each sample."""
    rows, count = eges.load(warehouse, date).samples(), 0
    with (
        storage.create(storage.absolute(out)) as file,
        pq.ParquetWriter(file, rows.schema) as writer,
    ):
        for batch in rows:
            writer.write_batch(batch)
            count += len(batch)
    messages.print(f"Wrote {count:,} samples to {out}")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the shop.")] = Path("demo"),
) -> None:
    """Generate a small shop, run the pipeline on it and show similar items."""
    run_demo(folder)


@app.command()
def dag_file() -> None:
    """Print the path of the DAG file, to link or copy into Airflow's DAG folder."""
    print(files("eges.dags") / "eges_daily.py")


@app.command()
def settings() -> None:
    """Print every setting with its default and meaning."""
    print(settings_reference.render(), end="")


def main() -> None:
    show_logs()
    try:
        app()
    except (EgesError, OSError) as error:
        sys.exit(f"Error: {error}")
