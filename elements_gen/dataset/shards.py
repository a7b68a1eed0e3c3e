"""One shard: the unit of work that runs in a thread or on a cluster, and of resuming."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..common.files import atomically, checksum, write_text
from ..scenario.scenario import Scenario
from ..settings.domains import Domain
from .columns import matrix
from .digests import Digests
from .features import with_features
from .manifest import ShardRecord
from .rows import SplitRows

SHARD_ROWS = 2500
GROUP_ROWS = 100
_SHARD_BYTES = 400_000_000
_BATCH_BYTES = 60_000_000


@dataclass(frozen=True)
class Shard:
    domain: str
    split: str
    rows: range
    path: str


def _worst_row_bytes(domain: Domain, image_size: int) -> int:
    needs_rgb = any(look.noise or look.blur or look.background.photos for look in domain.looks)
    bits_per_pixel = 25 if needs_rgb else 2
    images_per_row = 2 if domain.counterfactuals else 1
    return image_size**2 * images_per_row * bits_per_pixel // 8


def plan_shards(scenario: Scenario, shard_rows: int) -> list[Shard]:
    shards = []
    for name, domain in scenario.all_domains.items():
        for split, rows in domain.splits.items():
            shards += cut_split(name, split, rows, _worst_row_bytes(domain, scenario.image_size), shard_rows)
    return shards


def cut_split(domain: str, split: str, rows: int, row_bytes: int, shard_rows: int = SHARD_ROWS) -> list[Shard]:
    """Even shards for a split of `rows` rows that take up to `row_bytes` each."""
    most_rows = min(shard_rows, max(1, _SHARD_BYTES // row_bytes))
    count = math.ceil(rows / most_rows)
    parts = [range(rows * number // count, rows * (number + 1) // count) for number in range(count)]
    return [
        Shard(domain, split, part, f"{domain}/{split}-{number:05d}-of-{count:05d}.parquet")
        for number, part in enumerate(parts)
    ]


def write_shard(scenario: Scenario, shard: Shard, folder: Path) -> ShardRecord:
    """Draw the shard, and write it under `folder`."""
    source = SplitRows(scenario, shard.domain, shard.split)
    row_bytes = _worst_row_bytes(source.settings, scenario.image_size)
    return write_rows(shard, folder, source.table, row_bytes, scenario.class_names, list(source.label_sets))


def write_rows(
    shard: Shard,
    folder: Path,
    make_table: Callable[[range], tuple[pa.Table, Digests]],
    row_bytes: int,
    classes: list[str],
    label_sets: list[str],
) -> ShardRecord:
    """Write a shard under `folder`, then its record beside it. Either is there whole or not at all.

    `make_table` is asked for some of the split's rows at a time, and fewer the larger `row_bytes` is.
    """
    batch_rows = min(10 * GROUP_ROWS, max(1, _BATCH_BYTES // row_bytes))
    wrong, unknown = dict.fromkeys(label_sets, 0), dict.fromkeys(label_sets, 0)
    path = folder / shard.path
    total = Digests()
    writer = None
    with atomically(path) as partial, ExitStack() as stack:
        for start in range(0, len(shard.rows), batch_rows):
            table, digests = make_table(shard.rows[start : start + batch_rows])
            total += digests
            for name in wrong:
                labels, truth = matrix(table[f"concepts_{name}"]), matrix(table["concepts"])
                is_known = (labels >= 0) & (truth >= 0)
                wrong[name] += int(((labels != truth) & is_known).sum())
                unknown[name] += int((~is_known).sum())
            if writer is None:
                schema = with_features(table.schema, classes)
                options = {"compression": "none", "use_dictionary": False, "write_statistics": ["id", "label"]}
                writer = stack.enter_context(pq.ParquetWriter(partial, schema, write_page_index=True, **options))
            writer.write_table(table, row_group_size=GROUP_ROWS)
    record = ShardRecord(
        sha256=checksum(path),
        bytes=path.stat().st_size,
        rows=len(shard.rows),
        pixels=f"{total.pixels:032x}",
        content=f"{total.content:032x}",
        wrong_labels=wrong,
    )
    if any(unknown.values()):
        record.unknown_labels = unknown
    write_text(path.with_suffix(".json"), record.model_dump_json(exclude_unset=True))
    return record
