"""Telling a dataset from a scenario, where either may be named."""

import os
from pathlib import Path

from elements_gen import Dataset, ScenarioSource, builtin_scenarios, open_dataset


def existing_dataset(source: ScenarioSource | Dataset) -> Dataset | None:
    """The dataset, if `source` is one, its folder, or a Hub name. None if it names a scenario."""
    if isinstance(source, Dataset):
        return source
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if str(source).lower() in builtin_scenarios() and not (path / "manifest.json").is_file():
        return None
    is_hub_name = isinstance(source, str) and source.count("/") == 1 and not path.parent.exists()
    if path.is_dir() or (is_hub_name and path.suffix.lower() not in (".yaml", ".yml", ".json")):
        return open_dataset(source if is_hub_name else path)
    return None
