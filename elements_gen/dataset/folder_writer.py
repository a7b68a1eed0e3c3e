"""Writing a dataset folder resumably, wherever its rows come from.

Shards gather in a hidden folder named after their recipe, and move into view only when all are there. So a cut-off
run leaves the earlier dataset, or nothing that loads, and shards of two recipes never meet.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ..common.errors import ElementsError
from ..common.files import checksum, output_folder, write_text
from ..common.workers import progress
from . import card_files
from .drawn_manifest import DrawnManifest
from .manifest import MANIFEST, Manifest, ShardRecord
from .manifest_file import read_manifest
from .shards import Shard

_LEDGER = "ledger.json"


@contextmanager
def folder_writer(out: Path, recipe: str, keep: str = "") -> Iterator["FolderWriter"]:
    """Hold `out` for the dataset of `recipe`. Unfinished work of other recipes goes, except for the folder `keep`."""
    with output_folder(out, "dataset", ours=_manifest_if_any(out) is not None) as work:
        for abandoned in work.iterdir():
            if abandoned.is_dir() and abandoned.name not in (recipe, keep):
                shutil.rmtree(abandoned, ignore_errors=True)
        try:
            yield FolderWriter(out, work, recipe)
        except OSError as error:
            raise ElementsError(
                f"Writing to {out} failed: {error.strerror or error}. Finished shards are kept; run again to go on."
            ) from None


class FolderWriter:
    def __init__(self, out: Path, work: Path, recipe: str) -> None:
        self.out, self.work = out, work
        self._staging = (work / recipe).resolve()
        self._earlier = _manifest_if_any(out)
        self._reusable = self._earlier.files if self._earlier and self._earlier.recipe == recipe else {}

    def is_up_to_date(self) -> bool:
        """Whether the folder holds this very dataset, undamaged."""
        if not (self._earlier and self._earlier.seal and self._reusable) or self._staging.exists():
            return False
        return card_files.are_current(self.out, self._earlier) and all(map(self._finished, self._reusable))

    def write_shards(
        self, shards: list[Shard], write: Callable[[Shard, Path], ShardRecord], pool: Executor, description: str
    ) -> dict[str, ShardRecord]:
        """Have `write` stage the shards that are missing or damaged. Returns the records of all, in order."""
        records = {shard.path: record for shard in shards if (record := self._finished(shard.path))}
        missing = [shard for shard in shards if shard.path not in records]
        self._check_names_are_free([shard.path for shard in missing])
        if self._earlier:
            _refuse_rewritten_shards(self._earlier, self.out)
        with progress(description, sum(len(shard.rows) for shard in missing)) as bar:
            futures = {pool.submit(write, shard, self._staging): shard for shard in missing}
            for future in as_completed(futures):
                shard = futures[future]
                records[shard.path] = future.result()
                bar.update(len(shard.rows))
        if unseen := [shard.path for shard in missing if not (self._staging / shard.path).is_file()]:
            raise ElementsError(
                f"A worker wrote {unseen[0]}, but it is not in {self._staging}. Workers need a shared folder."
            )
        return {shard.path: records[shard.path] for shard in shards}

    def move_into_view(self, manifest: Manifest, preview: Image.Image | None) -> None:
        """Put the staged shards, the card, the preview and lastly the manifest in place of the earlier ones."""
        out, staging = self.out, self._staging
        ours = self._our_shards()
        staged = [path for path in manifest.files if (staging / path).exists()]
        self._check_names_are_free(staged)
        write_text(self.work / _LEDGER, json.dumps(sorted(ours | manifest.files.keys())))
        if isinstance(self._earlier, DrawnManifest) and self._earlier.seal is None:
            card_files.mark_first_release(out, self._earlier)
        schemas = {domain: pq.read_schema(self._place(manifest.first_shard(domain))) for domain in manifest.splits}
        card_files.stage(manifest, preview, schemas, staging)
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
        write_text(self.work / _LEDGER, json.dumps(sorted(manifest.files)))
        shutil.rmtree(staging, ignore_errors=True)

    def _place(self, path: str) -> Path:
        return self._staging / path if (self._staging / path).exists() else self.out / path

    def _finished(self, path: str) -> ShardRecord | None:
        """The shard's record, if a file that matches it is staged or in place."""
        record = self._reusable.get(path)
        with suppress(OSError, ValueError):
            record = ShardRecord.model_validate_json((self._staging / path).with_suffix(".json").read_bytes())
        file = self._place(path)
        return record if record and file.is_file() and checksum(file) == record.sha256 else None

    def _our_shards(self) -> set[str]:
        """The paths that we have put shards at. The ledger outlives a kill, and a manifest that was damaged."""
        ledger = self.work / _LEDGER
        listed = json.loads(ledger.read_bytes()) if ledger.exists() else ()
        return {*listed, *(self._earlier.files if self._earlier else ())}

    def _check_names_are_free(self, paths: list[str]) -> None:
        ours = self._our_shards()
        for path in paths:
            if path not in ours and (self.out / path).exists():
                raise ElementsError(
                    f"{self.out / path} is not a file that we wrote, and a shard needs its name. Move it away."
                )
        card_files.check_configs(self.out)


def _manifest_if_any(folder: Path) -> Manifest | None:
    with suppress(ElementsError, OSError):
        return read_manifest(folder)
    return None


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
