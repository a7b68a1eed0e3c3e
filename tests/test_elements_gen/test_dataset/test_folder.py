import errno
import io
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image
from scenarios import small

from elements_gen import Dataset, ElementsError, SceneDataset, generate, load_scenario
from elements_gen.common.files import output_folder
from elements_gen.dataset import generation

RICH = small(
    {
        "masks": True,
        "counterfactuals": True,
        "rotation": 9,
        "objects": [1, 3],
        "splits": {"train": 130, "test": 7},
        "background": {"gradient": "#999", "clutter": 4},
        "ties": [{"when": "red", "look": {"noise": 0.05, "blur": 0.4}}],
    },
    domains={"some": {"probe": "exists"}},
    labels={"noisy": [{"kind": "flip", "rate": 0.2}]},
    multilabel=["red"],
)


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    return generate(RICH, tmp_path_factory.mktemp("rich"), shard_rows=120)


@pytest.fixture
def load_dataset(tmp_path):
    return lambda folder, *config: datasets.load_dataset(str(folder), *config, cache_dir=str(tmp_path / "hf"))


@pytest.mark.parametrize("domain", ["task", "some"])
def test_the_stream_and_plain_load_dataset_give_the_same_rows(rich, load_dataset, domain):
    loaded = load_dataset(rich.path, domain)["train"]
    assert loaded.features["label"].names == rich.manifest.classes
    assert loaded[0]["image"].mode == "RGB"
    for row, item in zip(loaded, SceneDataset(RICH, domain), strict=True):
        assert row.keys() - item.keys() == {"objects", "scene"}
        for key, value in item.items():
            assert np.array_equal(np.asarray(row[key]), value), key


def test_the_card_lists_the_features_that_the_shards_have(rich):
    header = yaml.safe_load((rich.path / "README.md").read_text().split("---\n")[1])
    assert [info["config_name"] for info in header["dataset_info"]] == ["task", "some"]
    for info in header["dataset_info"]:
        assert info["features"] == datasets.Features.from_arrow_schema(rich.schema(info["config_name"]))._to_yaml_list()


def test_the_stream_feeds_a_data_loader_with_workers(rich):
    import torch
    from torchvision.transforms import ToTensor

    loader = torch.utils.data.DataLoader(SceneDataset(RICH, transform=ToTensor()), batch_size=50, num_workers=1)
    batches = list(loader)
    assert batches[0]["image"].shape == (50, 3, 64, 64)
    assert [row_id for batch in batches for row_id in batch["id"]] == rich.table("task", "train", ["id"])[
        "id"
    ].to_pylist()


def test_objects_and_scene_redraw_the_stored_png(rich):
    rows = np.array([0, 64, 65, 129])
    stored = [
        Image.open(io.BytesIO(cell["bytes"]))
        for cell in rich.table("task", "train", ["image"])["image"].take(rows).to_pylist()
    ]
    for redraw in (True, False):
        images = np.concatenate(list(rich.images("task", "train", rows, redraw=redraw)))
        assert np.array_equal(images, [np.asarray(image.convert("RGB")) for image in stored])


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_large_files_which_are_decoded_on_threads_come_in_order(tmp_path, rows):
    data = generate(small({"noise": 0.1}), tmp_path)
    [decoded] = data.images("task", "train", np.arange(rows), redraw=False)
    [drawn] = data.images("task", "train", np.arange(rows))
    assert np.array_equal(decoded, drawn)


def test_the_digest_depends_on_neither_workers_nor_shards_but_on_every_label(rich, tmp_path):
    resharded = generate(RICH, tmp_path / "a", workers=3, shard_rows=17)
    resharded.verify(pixels=True)
    assert resharded.digest == rich.digest
    assert len(resharded.manifest.files) > len(rich.manifest.files)
    relabelled = generate(RICH | {"labels": {"noisy": [{"kind": "flip", "rate": 0.21}]}}, tmp_path / "b")
    assert relabelled.digest != rich.digest
    assert relabelled.split("task", "train").pixel_digest == rich.split("task", "train").pixel_digest


def test_shards_suit_the_hubs_viewer(tiny):
    meta = pq.read_metadata(tiny.path / tiny.split("task", "train").files[0])
    groups = [meta.row_group(number) for number in range(meta.num_row_groups)]
    assert max(group.num_rows for group in groups) == 100
    assert groups[0].column(0).has_offset_index


def test_a_regenerated_folder_gives_no_stale_row_and_keeps_no_stale_shard(tmp_path, load_dataset):
    out = tmp_path / "out"
    generate(small(domains={"gone": {}}), out)
    (out / "task" / "notes.txt").write_text("mine")
    before = load_dataset(out)["train"]["id"][:]
    after = generate(small(), out, seed=1)
    assert load_dataset(out)["train"]["id"][:] == after.table("task", "train", ["id"])["id"].to_pylist() != before
    assert not (out / "gone").exists()
    assert (out / "task" / "notes.txt").read_text() == "mine"


def test_a_folder_of_someone_elses_is_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(ElementsError, match="not a dataset of ours"):
        generate(small(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]


def test_a_second_run_into_a_busy_folder_is_refused(tmp_path):
    with output_folder(tmp_path, "dataset"), pytest.raises(ElementsError, match="Another run is writing"):
        generate(small(), tmp_path)


@pytest.fixture
def written(monkeypatch):
    """The shards that get drawn. With `room` set, the disk is full after that many."""
    real = generation.write_shard

    def write_shard(scenario, shard, folder):
        if len(write_shard.paths) == write_shard.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_shard.paths.append(shard.path)
        return real(scenario, shard, folder)

    write_shard.paths, write_shard.room = [], None
    monkeypatch.setattr(generation, "write_shard", write_shard)
    return write_shard


def test_after_a_full_disk_nothing_passes_for_complete_and_a_rerun_does_the_rest(tmp_path, written, load_dataset):
    out, written.room = tmp_path / "out", 3
    with pytest.raises(ElementsError, match=r"No space left on device\. Finished shards are kept"):
        generate(small(), out, shard_rows=10, workers=1)
    with pytest.raises(ElementsError, match="incomplete"):
        Dataset(out)
    with pytest.raises(FileNotFoundError):
        load_dataset(out)
    written.room = None
    generate(small(), out, shard_rows=10).verify(pixels=True)
    assert len(written.paths) == 4


def test_a_failed_regeneration_leaves_the_earlier_dataset_and_its_shards_never_mix_in(tmp_path, written):
    earlier, written.room = generate(small(), tmp_path, shard_rows=10).digest, 6
    with pytest.raises(ElementsError):
        generate(small(), tmp_path, seed=1, shard_rows=10, workers=1)
    assert Dataset(tmp_path).digest == earlier
    written.room = None
    generate(small(), tmp_path, seed=2, shard_rows=10).verify(pixels=True)
    assert len(written.paths) == 10


@pytest.mark.parametrize("moves", range(7))
def test_a_kill_while_shards_move_into_view_leaves_nothing_that_loads(tmp_path, monkeypatch, load_dataset, moves):
    out, real, done = tmp_path / "out", Path.replace, []
    generate(small(), out, shard_rows=10)

    def replace(path, target):
        if ".elements" not in Path(target).parts:
            if len(done) == moves:
                raise KeyboardInterrupt
            done.append(target)
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        generate(small(), out, seed=1, shard_rows=10)
    with pytest.raises(ElementsError, match="incomplete"):
        Dataset(out)
    if moves < 6:  # by then the card and all four shards are in place, and only the manifest is missing
        with pytest.raises(FileNotFoundError):
            load_dataset(out)
    generate(small(), out, seed=1, shard_rows=10).verify(pixels=True)


def test_a_killed_script_with_no_main_guard_resumes(tmp_path, written):
    scenario, out = small({"splits": {"train": 60_000}}), tmp_path / "out"
    (tmp_path / "script.py").write_text(f"import elements_gen\nelements_gen.generate({scenario!r}, 'out', workers=2)")
    process = subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path)
    while process.poll() is None and len(list(out.glob(".elements/*/task/*.json"))) < 2:
        time.sleep(0.01)
    process.kill()
    process.wait()
    kept = len(list(out.glob(".elements/*/task/*.json")))
    generate(scenario, out).verify()
    assert kept >= 2
    assert len(written.paths) == 24 - kept


@pytest.mark.parametrize(
    ("harm", "words"),
    [(lambda data: data[:-9], "truncated"), (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "checksum")],
)
def test_a_damaged_shard_is_refused_and_then_redrawn_alone(tiny, tmp_path, written, harm, words):
    shard = shutil.copytree(tiny.path, tmp_path / "copy") / tiny.split("task", "test").files[0]
    shard.write_bytes(harm(shard.read_bytes()))
    with pytest.raises(ElementsError, match=f"test-00000-of-00001.parquet.*{words}"):
        Dataset(tmp_path / "copy").concepts("task", "test")
    generate("tiny", tmp_path / "copy").verify()
    assert written.paths == ["task/test-00000-of-00001.parquet"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"digest": "0" * 64}, "edited"),
        ({"format": 3}, "newer"),
        ({"files": {"../x-00000-of-00001.parquet": {}}}, "damaged"),
        ({"concepts": []}, "edited"),
    ],
)
def test_an_edited_manifest_is_refused(tiny, tmp_path, edit, words):
    (tmp_path / "manifest.json").write_text(json.dumps(tiny.manifest.model_dump() | edit))
    with pytest.raises(ElementsError, match=words):
        Dataset(tmp_path)


def test_the_card_keeps_text_as_text_and_holds_a_scenario_that_redraws_the_dataset(tmp_path):
    nasty = "<script>x</script> [link](http://a) ``` --- | *b*"
    data = generate(RICH | {"name": nasty, "description": "```\n# big\n" + nasty}, tmp_path)
    _, header, page = (tmp_path / "README.md").read_text().split("---\n", 2)
    prose, fence, scenario = re.fullmatch(r"(.*?)\n(`{4,})yaml\n(.*)\n\2\n.*", page, re.DOTALL).groups()
    assert yaml.safe_load(header)["pretty_name"] == nasty
    assert "<script>" not in prose
    assert "[link]" not in prose
    assert load_scenario(yaml.safe_load(scenario)).resolved() == data.manifest.scenario
    assert f"{data.manifest.error_rates['noisy']['all']:.1%}" in prose
    assert fence not in scenario
