"""One shard: the unit of work that runs in a thread or on a cluster, and of resuming."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from ..common.files import atomically, checksum, write_text
from ..scenario.scenario import Scenario
from ..settings.domains import Domain
from .columns import matrix, with_features
from .manifest import Receipt
from .rows import Digests, SplitRows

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
    looks = map(domain.look, range(1 << len(domain.ties)))
    dense = any(look.noise or look.blur or look.background.photos for look in looks)
    return image_size**2 * (1 + domain.counterfactuals) * (25 if dense else 2) // 8


def plan_shards(scenario: Scenario, shard_rows: int) -> list[Shard]:
    shards = []
    for name, domain in scenario.all_domains.items():
        most = min(shard_rows, _SHARD_BYTES // _worst_row_bytes(domain, scenario.image_size))
        for split, rows in domain.splits.items():
            count = -(-rows // most)
            for number in range(count):
                part = range(rows * number // count, rows * (number + 1) // count)
                shards.append(Shard(name, split, part, f"{name}/{split}-{number:05d}-of-{count:05d}.parquet"))
    return shards


def write_shard(scenario: Scenario, shard: Shard, folder: Path) -> Receipt:
    """Write the shard under `folder`, then its receipt beside it. Either is there whole or not at all."""
    source = SplitRows(scenario, shard.domain, shard.split)
    step = min(10 * GROUP_ROWS, max(1, _BATCH_BYTES // _worst_row_bytes(source.settings, scenario.image_size)))
    wrong = dict.fromkeys(scenario.labels if shard.domain == "task" else (), 0)
    total, writer, path = Digests(), None, folder / shard.path
    with atomically(path) as partial, ExitStack() as stack:
        for start in range(0, len(shard.rows), step):
            table, digests = source.table(shard.rows[start : start + step])
            total += digests
            for name in wrong:
                wrong[name] += int((matrix(table[f"concepts_{name}"]) != matrix(table["concepts"])).sum())
            if writer is None:
                schema = with_features(table.schema, scenario.vocabulary.classes)
                options = {"compression": "none", "use_dictionary": False, "write_statistics": ["id", "label"]}
                writer = stack.enter_context(pq.ParquetWriter(partial, schema, write_page_index=True, **options))
            writer.write_table(table, row_group_size=GROUP_ROWS)
    receipt = Receipt(
        sha256=checksum(path),
        bytes=path.stat().st_size,
        rows=len(shard.rows),
        pixels=f"{total.pixels:032x}",
        content=f"{total.content:032x}",
        wrong_labels=wrong,
    )
    write_text(path.with_suffix(".json"), receipt.model_dump_json())
    return receipt
