"""The commands that look after a warehouse."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from eges.cli.options import Overrides, WarehouseOption
from eges.cli.terminal import messages
from eges.core import decisions, retention, storage
from eges.core.config_file import load_config
from eges.core.errors import EgesError
from eges.core.versions import current_name
from eges.core.warehouse import Warehouse

app = typer.Typer()

Place = Annotated[str, typer.Argument(metavar="WAREHOUSE", help="A warehouse, or its config.")]


def _open(place: str) -> Warehouse:
    is_config = place.endswith(".toml")
    return Warehouse(load_config(place).run.warehouse if is_config else storage.absolute(place))


@app.command()
def versions(place: Place) -> None:
    """List the versions, the newest first."""
    warehouse = _open(place)
    found, current = decisions.require_versions(warehouse), current_name(warehouse)
    row = "{:<39}  {:<11}  {:<8}  {:>10}  {:>6}  {:>6}  {}".format
    print(row("VERSION", "STATUS", "SPACE", "ITEMS", "RECALL", "COSINE", "").rstrip())
    for version in found:
        metrics = version.manifest["metrics"]
        scores = (f"{metrics[n]:.3f}" if n in metrics else "" for n in ("recall", "median_cosine"))
        status = "current" if version.name == current else version.status
        why = [] if version.decided else [r.split(". ")[0] for r in version.manifest["reasons"]]
        items = f"{metrics['items']:,}"
        print(row(version.name, status, version.space, items, *scores, "; ".join(why)).rstrip())


@app.command()
def rollback(
    place: Place,
    to: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="A version or a day. By default, the one before."),
    ] = None,
) -> None:
    """Withdraw the current version, so that readers get an earlier one."""
    messages.print(f"{decisions.roll_back(_open(place), to)} is current.")


@app.command()
def promote(
    place: Place,
    version: Annotated[
        str | None, typer.Argument(help="A version or a day. By default, the newest.")
    ] = None,
) -> None:
    """Accept a version that was held, rejected or rolled back."""
    promoted, current = decisions.promote(_open(place), version)
    if promoted != current:
        messages.print(f"{promoted} is accepted, but is of an earlier day. See `eges rollback`.")
    messages.print(f"{current} is current.")


@app.command()
def clean(
    config: Annotated[Path, typer.Argument(help="A TOML file, with the policy under \\[keep].")],
    warehouse: WarehouseOption = None,
    overrides: Overrides = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete the intermediate data, versions and reports that the policy does not keep."""
    settings = load_config(config, overrides or (), warehouse)
    store = Warehouse(settings.run.warehouse)
    if not storage.exists(store.root):
        raise EgesError(f"There is no warehouse at {store.root}. Check run.warehouse.")
    freed = retention.clean(store, settings.keep, dry_run=dry_run)
    areas = ", ".join(f"{decimal(size)} of {area}" for area, size in freed.items())
    messages.print(f"{'Would delete' if dry_run else 'Deleted'} {areas or 'nothing'}.")
