"""Finds the configs that EGES_CONFIG names, and gives each a DAG id. Needs no Airflow."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from eges.core.config import Config
from eges.core.config_file import load_config
from eges.core.errors import EgesError

VARIABLE = "EGES_CONFIG"


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    dag_id: str
    content: Config | EgesError  # or why it cannot be used


def configured_location() -> Path:
    if not os.environ.get(VARIABLE):
        raise EgesError(
            f"Set {VARIABLE} to a config or a folder of them, in Airflow's environment."
        )
    return Path(os.environ[VARIABLE])


def find_configs() -> dict[str, Path]:
    """The usable configs by DAG id."""
    files = read_configs(configured_location()) if os.environ.get(VARIABLE) else []
    return {file.dag_id: file.path for file in files if isinstance(file.content, Config)}


def read_configs(location: Path) -> list[ConfigFile]:
    """A config, or those directly in a folder. A broken one is returned with its error."""
    location = location.expanduser().absolute()
    paths = filter(_is_live, sorted(location.glob("*.toml"))) if location.is_dir() else [location]
    files = [_read(path) for path in paths]
    return [replace(file, content=_clash(file, files) or file.content) for file in files]


def default_dag_id(path: Path) -> str:
    return "eges" if path.stem == "eges" else "eges_" + re.sub(r"[^\w-]", "_", path.stem)[:200]


def _is_live(path: Path) -> bool:
    """Not an editor's draft, nor the proposal that `eges tune` leaves beside a config."""
    return not (path.name.startswith((".", "_")) or path.name.endswith(".tuned.toml"))


def _read(path: Path) -> ConfigFile:
    try:
        config = load_config(path)
    except EgesError as error:
        return ConfigFile(path, default_dag_id(path), error)
    return ConfigFile(path, config.airflow.dag_id or default_dag_id(path), config)


def _clash(file: ConfigFile, files: list[ConfigFile]) -> EgesError | None:
    """Both sides are refused: a newcomer that won would publish into the other shop's tables."""
    for other in files:
        if other is file or not (
            isinstance(file.content, Config) and isinstance(other.content, Config)
        ):
            continue
        if other.dag_id == file.dag_id:
            shared, setting = f"the DAG id {file.dag_id}", "airflow.dag_id"
        elif other.content.run.warehouse == file.content.run.warehouse:
            shared, setting = f"the warehouse {file.content.run.warehouse}", "run.warehouse"
        else:
            continue
        return EgesError(
            f"{file.path} shares {shared} with {other.path.name}. Give each its own {setting}."
        )
    return None
