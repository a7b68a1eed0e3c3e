"""From annotated originals to a dataset folder."""

import hashlib
import json
import shutil
from concurrent.futures import Executor
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..common.deep_images import PixelRange
from ..common.workers import executor, notify
from ..dataset.folder_writer import FolderWriter, folder_writer
from ..dataset.ingested_manifest import INGEST_VERSION, MIN_SIDE, IngestedManifest
from ..dataset.ingested_reader import IngestedDataset
from ..dataset.manifest import PREPARED, ShardRecord
from .annotations import Annotations
from .originals import Originals
from .prepared import Prepared, fingerprints
from .shard_rows import ShardRows
from .splitting import check_given_classes, split_rows, unseen_class_notes

DEFAULT_SIDE = 224


@dataclass(frozen=True)
class Job:
    """Everything but the images that decides the folder."""

    rows: Annotations
    label_sets: dict[str, np.ndarray]
    """(n, K) of int8 for all of `rows`. Those of the task are stored."""
    name: str
    credit: str
    size: int | None
    seed: int
    pixel_range: PixelRange | None = None
    finds_copies: bool = True


def write_folder(job: Job, originals: Originals, out: Path, workers: int | None) -> IngestedDataset:
    """Write the dataset to `out`, unless it is there already."""
    check_given_classes(job.rows)
    with executor(workers) as pool:
        hashes = fingerprints(originals, pool)
    ingredients = json.dumps([INGEST_VERSION, job, originals.files, hashes], default=_as_json)
    recipe = hashlib.sha256(ingredients.encode()).hexdigest()[:32]
    with folder_writer(out, recipe, keep=PREPARED) as writer:
        if not writer.is_up_to_date():
            with executor(workers) as pool:
                prepared = Prepared(
                    originals, hashes, job.size or DEFAULT_SIDE, job.pixel_range, writer.work / PREPARED, pool
                )
                _write(job, originals, prepared, recipe, writer, pool)
        shutil.rmtree(writer.work / PREPARED, ignore_errors=True)
        data = IngestedDataset(out)
    for note in data.manifest.notes:
        notify(note)
    return data


def _as_json(value: Any) -> Any:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]


def _write(
    job: Job, originals: Originals, prepared: Prepared, recipe: str, writer: FolderWriter, pool: Executor
) -> None:
    identities = prepared.identities(pool)
    families = prepared.families(identities) if job.finds_copies and not originals.activation_width else identities
    parts, notes = split_rows(job.rows, originals, identities, families, job.seed)
    found: dict[str, Any] = {"activation_width": originals.activation_width}
    if prepared.pixel_range:
        found["pixel_range"] = prepared.pixel_range
        notes.append("In images of more than 8 bits, {:g} is black and {:g} is white.".format(*prepared.pixel_range))
    notes = [*job.rows.notes, *notes, *unseen_class_notes(job.rows, parts)]
    usual_side = np.median(prepared.records["sides"][:, 1])
    side = job.size or int(np.clip(usual_side, MIN_SIDE, DEFAULT_SIDE))
    source = ShardRows(job.rows, job.label_sets, originals, prepared, parts, side)
    records = writer.write_shards(source.shards(), source.write, pool, "Writing")
    manifest = _manifest(job, records, recipe=recipe, side=side, notes=notes, **found)
    writer.move_into_view(manifest, source.preview(manifest) if manifest.has_images else None)


def _manifest(job: Job, records: dict[str, ShardRecord], **found: Any) -> IngestedManifest:
    concepts, classes = job.rows.concepts, job.rows.classes
    rule = None if classes.concepts is None else ["".join(row) for row in np.where(classes.concepts, "1", "0")]
    return IngestedManifest.sealed(
        records,
        job.label_sets,
        format=2,
        name=job.name,
        concepts=concepts.names,
        classes=classes.names,
        multilabel_classes=[],
        ingest_version=INGEST_VERSION,
        groups=concepts.groups,
        phrases=concepts.phrases,
        class_concepts=rule,
        domain_values=job.rows.domain_values,
        seed=job.seed,
        credit=job.credit,
        **found,
    )
