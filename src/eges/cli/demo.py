"""The demo: the whole pipeline on a generated shop, then a look at what it learnt."""

from pathlib import Path

import eges
from eges.cli.pipeline import run_pipeline
from eges.cli.terminal import show_neighbors
from eges.core.config_file import load_config
from eges.core.errors import EgesError

_MARK = ".eges-demo"


def run_demo(folder: Path) -> None:
    import pandas as pd

    from eges.cli.shop import write_shop

    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise EgesError(
            f"{folder} holds other files, which the demo may overwrite. Name a new one."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    config = load_config(write_shop(folder))
    run_pipeline(config, date=None)

    tables = eges.load(config.run.warehouse)
    items = tables.items
    for item in pd.concat([items.head(3), items[items.is_cold].head(1)]).itertuples():
        print(f"\n{item.title} ({'cold: no' if item.is_cold else item.events} events) is like")
        show_neighbors(tables.similar(item.item_id, k=5))
