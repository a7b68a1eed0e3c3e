"""`generate`: from a scenario to a dataset folder, resumably.

Shards gather in a hidden folder named after their recipe, and move into view only when all are there. So a cut-off
run leaves the earlier dataset, or nothing that loads, and shards of two recipes never meet.
"""

import json
import shutil
from concurrent.futures import as_completed
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import ElementsError
from ..common.files import checksum, output_folder, write_text
from ..common.photos import fingerprint
from ..common.workers import executor, progress
from ..rendering.rendering import RENDERER_VERSION
from ..scenario.loading import ScenarioSource, load_scenario
from ..scenario.scenario import Scenario
from . import card_files
from .drawn_manifest import DrawnManifest, recipe_hash
from .drawn_reader import DrawnDataset
from .manifest import MANIFEST, Manifest, ShardRecord
from .manifest_file import read_manifest
from .shards import SHARD_ROWS, Shard, plan_shards, write_shard

MAX_SHARDS = 99_999
_LEDGER = "ledger.json"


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
    with output_folder(out, "dataset", ours=_manifest_if_any(out) is not None) as work:
        earlier = _manifest_if_any(out)
        staging = (work / recipe).resolve()
        for abandoned in work.iterdir():
            if abandoned.is_dir() and abandoned.name != recipe:
                shutil.rmtree(abandoned, ignore_errors=True)
        reusable = earlier.files if earlier and earlier.recipe == recipe else {}
        records = {shard.path: _finished(shard, reusable.get(shard.path), staging, out) for shard in shards}
        missing = [shard for shard in shards if records[shard.path] is None]
        up_to_date = earlier and earlier.seal and reusable and card_files.are_current(out, earlier)
        if up_to_date and not missing and not staging.exists():
            return DrawnDataset(out)
        _check_names_are_free([shard.path for shard in missing], _our_shards(earlier, work), out)
        if earlier:
            _refuse_rewritten_shards(earlier, out)
        try:
            records |= _draw(scenario, missing, staging, workers, scheduler)
            manifest = DrawnManifest.of(scenario, recipe, {path: record for path, record in records.items() if record})
            _move_into_view(scenario, manifest, earlier, staging, out)
        except OSError as error:
            raise ElementsError(
                f"Writing to {out} failed: {error.strerror or error}. Finished shards are kept; run again to go on."
            ) from None
        return DrawnDataset(out)


def _recipe(scenario: Scenario, shard_rows: int) -> str:
    photos = [[fingerprint(path) for path in scenario.sampler(name, "").photos] for name in scenario.all_domains]
    return recipe_hash(RENDERER_VERSION, shard_rows, json.dumps(scenario.resolved()), photos)


def _manifest_if_any(folder: Path) -> Manifest | None:
    with suppress(ElementsError, OSError):
        return read_manifest(folder)
    return None


def _our_shards(earlier: Manifest | None, work: Path) -> set[str]:
    """The paths that we have put shards at. The ledger outlives a kill, and a manifest that was damaged."""
    listed = json.loads((work / _LEDGER).read_bytes()) if (work / _LEDGER).exists() else ()
    return {*listed, *(earlier.files if earlier else ())}


def _check_names_are_free(paths: list[str], ours: set[str], out: Path) -> None:
    for path in paths:
        if path not in ours and (out / path).exists():
            raise ElementsError(f"{out / path} is not a file that we wrote, and a shard needs its name. Move it away.")
    card_files.check_configs(out)


def _refuse_rewritten_shards(earlier: Manifest, out: Path) -> None:
    """Damage cuts a file short or changes its bytes. A whole Parquet file of another size is the user's work."""
    for path, record in earlier.files.items():
        try:
            if (out / path).stat().st_size == record.bytes:
                continue
            pq.read_metadata(out / path)
        except (OSError, pa.ArrowException):
            continue
        raise ElementsError(f"{out / path} has been rewritten, and would be lost. Move it away, or delete it.")


def _finished(shard: Shard, record: ShardRecord | None, staging: Path, out: Path) -> ShardRecord | None:
    """The shard's record, if a file that matches it is staged or in place."""
    with suppress(OSError, ValueError):
        record = ShardRecord.model_validate_json((staging / shard.path).with_suffix(".json").read_bytes())
    path = staging / shard.path if (staging / shard.path).exists() else out / shard.path
    return record if record and path.is_file() and checksum(path) == record.sha256 else None


def _draw(
    scenario: Scenario, shards: list[Shard], staging: Path, workers: int | None, scheduler: str | None
) -> dict[str, ShardRecord]:
    records = {}
    with executor(workers, scheduler) as pool, progress("Drawing", sum(len(shard.rows) for shard in shards)) as bar:
        futures = {pool.submit(write_shard, scenario, shard, staging): shard for shard in shards}
        for future in as_completed(futures):
            shard = futures[future]
            records[shard.path] = future.result()
            bar.update(len(shard.rows))
    if unseen := [shard.path for shard in shards if not (staging / shard.path).is_file()]:
        raise ElementsError(f"A worker wrote {unseen[0]}, but it is not in {staging}. Workers need a shared folder.")
    return records


def _move_into_view(
    scenario: Scenario, manifest: DrawnManifest, earlier: Manifest | None, staging: Path, out: Path
) -> None:
    ledger = staging.parent / _LEDGER
    ours = _our_shards(earlier, staging.parent)
    staged = [path for path in manifest.files if (staging / path).exists()]
    _check_names_are_free(staged, ours, out)
    write_text(ledger, json.dumps(sorted(ours | manifest.files.keys())))
    if isinstance(earlier, DrawnManifest) and earlier.seal is None:
        card_files.mark_first_release(out, earlier)
    schemas = {}
    for domain in manifest.splits:
        path = manifest.first_shard(domain)
        schemas[domain] = pq.read_schema(staging / path if path in staged else out / path)
    card_files.stage(scenario, manifest, schemas, staging)
    write_text(staging / MANIFEST, manifest.text())

    (out / MANIFEST).unlink(missing_ok=True)
    obsolete = ours - manifest.files.keys()
    replaced = ours & set(staged)
    for path in obsolete | replaced:
        if (out / path).resolve().is_relative_to(out.resolve()):
            (out / path).unlink(missing_ok=True)
            with suppress(OSError):
                (out / path).parent.rmdir()
    # The card goes first: it names every shard, so `load_dataset` fails until the last has come.
    card_files.install(manifest, schemas, staging, out)
    for path in (*staged, MANIFEST):
        (out / path).parent.mkdir(exist_ok=True)
        (staging / path).replace(out / path)
    write_text(ledger, json.dumps(sorted(manifest.files)))
    shutil.rmtree(staging, ignore_errors=True)
