"""`generate`: from a scenario to a dataset folder."""

import json
from functools import partial
from pathlib import Path

from ..common.errors import ElementsError
from ..common.photos import fingerprint
from ..common.workers import executor
from ..rendering.rendering import RENDERER_VERSION
from ..scenario.loading import ScenarioSource, load_scenario
from ..scenario.scenario import Scenario
from .card_files import PREVIEW_DOMAINS
from .drawn_manifest import DrawnManifest, recipe_hash
from .drawn_reader import DrawnDataset
from .folder_writer import folder_writer
from .preview import contact_sheet
from .shards import SHARD_ROWS, plan_shards, write_shard

MAX_SHARDS = 99_999


def generate(
    scenario: ScenarioSource,
    out: str | Path,
    *,
    workers: int | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    shard_rows: int = SHARD_ROWS,
) -> DrawnDataset:
    """Write the scenario's dataset to `out`, drawing only the shards that are missing or damaged.

    Args:
        scenario: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.
        out: A new or empty folder, or a dataset folder to replace. The user's own files in it are left alone.
        workers: The number of threads; by default one for each core.
        seed: Takes the place of the scenario's seed.
        scheduler: The address of a Dask scheduler to draw on.
        shard_rows: The most rows in one file.

    Returns:
        The finished dataset.
    """
    scenario = load_scenario(scenario, seed=seed)
    out = Path(out)
    if shard_rows < 1 or scenario.row_count > shard_rows * MAX_SHARDS:
        raise ElementsError(f"shard_rows is too small: a dataset has at most {MAX_SHARDS:,} shards.")
    shards = plan_shards(scenario, shard_rows)
    recipe = _recipe(scenario, shard_rows)
    with folder_writer(out, recipe) as writer:
        if not writer.is_up_to_date():
            with executor(workers, scheduler) as pool:
                records = writer.write_shards(shards, partial(write_shard, scenario), pool, "Drawing")
            manifest = DrawnManifest.of(scenario, recipe, records)
            writer.move_into_view(manifest, contact_sheet(scenario, most_domains=PREVIEW_DOMAINS))
        return DrawnDataset(out)


def _recipe(scenario: Scenario, shard_rows: int) -> str:
    photos = [[fingerprint(path) for path in scenario.sampler(name, "").photos] for name in scenario.all_domains]
    return recipe_hash(RENDERER_VERSION, shard_rows, json.dumps(scenario.resolved()), photos)
