"""A whole run on a generated shop of a million products, for the neighbours' time and recall.

    .venv/bin/python benchmarks/million_items.py FOLDER [section.key=value ...]

Walks are fewer than by default, to save time in the stages that are not measured here. A second
call with the same folder reuses the stages that its settings leave unchanged.
"""

import resource
import sys
from pathlib import Path

from eges.cli.pipeline import run_pipeline
from eges.cli.shop import write_shop
from eges.core.config_file import load_config

if __name__ == "__main__":
    folder, overrides = Path(sys.argv[1]), sys.argv[2:]
    if not (folder / "eges.toml").exists():
        write_shop(folder, models=2315, visits=600_000)
    run_pipeline(load_config(folder / "eges.toml", ["walks.per_item=2", *overrides]), date=None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Peak memory, without Spark's: {peak:.1f} GiB")
