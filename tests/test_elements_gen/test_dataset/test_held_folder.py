"""A `Dataset` gives only what its own manifest describes, whatever becomes of the folder or the manifest."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from scenarios import small

from elements_gen import Dataset, ElementsError, generate
from elements_gen.dataset.added_labels import write_added_labels

NOISY = small({"splits": {"train": 40}, "noise": 0.05}, labels={"noisy": [{"kind": "flip", "rate": 0.2}]})
READS = {
    "table": lambda data: data.table("task", "train", ["id"]),
    "concepts": lambda data: data.concepts("task", "train"),
    "label set": lambda data: data.concepts("task", "train", "noisy"),
    "scenes": lambda data: data.scenes("task", "train"),
    "drawn images": lambda data: list(data.images("task", "train")),
    "stored images": lambda data: list(data.images("task", "train", redraw=False)),
    "verify": lambda data: data.verify(),
}


@pytest.mark.parametrize("read_before", [False, True])
@pytest.mark.parametrize("shard_rows", [20, 40])
def test_every_read_of_a_regenerated_folder_is_refused(tmp_path, read_before, shard_rows):
    held = generate(NOISY, tmp_path, shard_rows=20)
    if read_before:
        held.verify()
    generate(NOISY, tmp_path, seed=1, shard_rows=shard_rows)
    for read in READS.values():
        for copy in (held, pickle.loads(pickle.dumps(held))):
            with pytest.raises(ElementsError, match="has changed since the dataset was opened"):
                read(copy)


def test_a_folder_that_is_drawn_again_as_it_was_still_reads(tmp_path):
    held = generate(NOISY, tmp_path)
    before = held.concepts("task", "train")
    generate(NOISY, tmp_path, seed=1)
    generate(NOISY, tmp_path)
    assert np.array_equal(held.concepts("task", "train"), before)


def test_regenerating_in_the_middle_of_a_loop_ends_it_at_the_next_shard(tmp_path):
    held = generate(NOISY, tmp_path, shard_rows=20)
    batches = held.images("task", "train")
    assert len(next(batches)) == 20
    generate(NOISY, tmp_path, seed=1, shard_rows=20)
    with pytest.raises(ElementsError, match="has changed"):
        next(batches)


def test_a_shard_that_is_overwritten_while_open_is_refused_though_its_size_and_time_stay(tmp_path):
    held = generate(NOISY, tmp_path)
    path = tmp_path / held.split("task", "train").files[0]
    shards = held.shards("task", "train")
    shard, before = next(shards), path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(b"other bytes")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ElementsError, match="has changed"):
        shard.read(["image"])
    with pytest.raises(ElementsError, match="does not match its checksum"):
        held.verify()


def test_an_added_label_set_that_is_replaced_is_not_read_under_its_old_description(tmp_path):
    data = generate(small(), tmp_path)
    ids, truth = data.table("task", "train", ["id"])["id"].to_pylist(), data.concepts("task", "train")
    write_added_labels(tmp_path / "labels" / "mine", data.manifest, ids, truth, truth, {})
    held = data.added_labels["mine"]
    write_added_labels(tmp_path / "labels" / "mine", data.manifest, ids, 1 - truth, truth, {})
    with pytest.raises(ElementsError, match="checksum"):
        held.concepts(ids)


def edit_manifest(folder, keys=(), change=None, *, unseal=False):
    """Apply `change` to the value at `keys`. With `unseal` the manifest is as release 0.1.0 wrote it."""
    manifest = json.loads((folder / "manifest.json").read_text())
    if unseal:
        del manifest["seal"]
    if keys:
        parent = manifest
        for key in keys[:-1]:
            parent = parent[key]
        parent[keys[-1]] = change(parent[keys[-1]])
    (folder / "manifest.json").write_text(json.dumps(manifest))


ORANGE = small(
    concepts={"color": ["orange", "blue"]},
    palette={"orange": "#ff8800"},
    domains={"some": {"probe": "exists"}, "mix": {"mixed": True}},
    labels={"noisy": [{"kind": "flip", "rate": 0.2}]},
)
EDITS = {
    "image_size": (("scenario", "image_size"), lambda size: 2 * size),
    "palette": (("scenario", "palette", "orange"), lambda _: "#ff7700"),
    "a built-in colour": (("scenario", "palette"), lambda palette: palette | {"blue": "#000080"}),
    "probe": (("scenario", "domains", "some", "probe"), lambda _: None),
    "mixed": (("scenario", "domains", "mix", "mixed"), lambda _: False),
    "rows": (("scenario", "task", "splits", "train"), lambda rows: rows + 1),
    "the order of shards": (("splits", "task", "train", "files"), lambda files: files[::-1]),
    "error_rates": (("error_rates", "noisy", "all"), lambda rate: rate / 2),
    "renderer_version": (("renderer_version",), lambda version: version + 1),
    "name": (("name",), lambda _: "standard"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("edited")
    (root / "photos").mkdir()
    Image.new("RGB", (90, 90), "#dddddd").save(root / "photos" / "wall.png")
    on_photos = ORANGE["domains"] | {"wall": {"background": {"photos": str(root / "photos")}}}
    generate(ORANGE, root / "plain", shard_rows=30)
    generate(ORANGE | {"domains": on_photos}, root / "on photos", shard_rows=30)
    return root


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(("kind", "unseal"), [("plain", False), ("plain", True), ("on photos", True)])
def test_an_edited_field_is_refused_with_or_without_a_seal(folders, tmp_path, kind, unseal, edit):
    folder = shutil.copytree(folders / kind, tmp_path / "copy")
    edit_manifest(folder, unseal=unseal)
    Dataset(folder).verify()
    edit_manifest(folder, *EDITS[edit])
    with pytest.raises(ElementsError, match="was edited"):
        Dataset(folder)


@pytest.mark.parametrize(("key", "value"), [("image_size", 128), ("palette", {"red": "#800000"}), ("seed", 1)])
def test_an_edit_to_the_first_releases_folder_is_refused(root, tmp_path, key, value):
    folder = shutil.copytree(root / "tests" / "stored" / "format-1" / "dataset", tmp_path / "copy")
    edit_manifest(folder, ("scenario", key), lambda _: value)
    with pytest.raises(ElementsError, match="was edited"):
        Dataset(folder)


@pytest.mark.parametrize("shard_rows", [7, 2500, 4321, 250_000, 2**20])
def test_an_unsealed_manifest_opens_whatever_its_shard_rows_were(tmp_path, shard_rows):
    digest = generate(small(), tmp_path, shard_rows=shard_rows).digest
    edit_manifest(tmp_path, unseal=True)
    assert Dataset(tmp_path).digest == digest


@pytest.mark.parametrize("unseal", [False, True])
def test_generating_again_mends_an_edited_manifest(tmp_path, unseal):
    original = generate(small(), tmp_path).manifest
    edit_manifest(tmp_path, *EDITS["image_size"], unseal=unseal)
    assert generate(small(), tmp_path).manifest == original
