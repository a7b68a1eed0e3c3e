import signal
import subprocess
import sys

import datasets
import numpy as np
import pytest
from own_images import labels, picture, save_pictures, stored

from elements_gen import Dataset, ElementsError, generate, ingest, open_dataset, publish
from elements_gen.dataset.added_labels import write_added_labels
from elements_gen.ingesting import prepared

KILLED_WHILE_READING = """
import itertools, os, signal, sys
from elements_gen import ingest
from elements_gen.ingesting import prepared

store, calls, prepared._CHUNK_ROWS = prepared.store, itertools.count(), 8
prepared.store = lambda *given: store(*given) if next(calls) < 350 else os.kill(os.getpid(), signal.SIGKILL)
try:
    ingest(sys.argv[1], sys.argv[2], table=sys.argv[3], workers=1)
finally:
    assert "torch" not in sys.modules
"""


@pytest.fixture
def reads(monkeypatch):
    """A list that grows with each image that is decoded."""
    calls, store = [], prepared.store
    monkeypatch.setattr(prepared, "store", lambda *given: calls.append(1) or store(*given))
    return calls


def modified(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.*") if ".elements" not in path.parts}


def test_a_killed_run_goes_on_and_gives_the_same_dataset(tmp_path, reads, monkeypatch):
    monkeypatch.setattr(prepared, "_CHUNK_ROWS", 8)  # where a chunk ends turns on the bytes of the PNG encoder
    table = labels(400)
    table.to_csv(tmp_path / "labels.csv", index=False)
    save_pictures(tmp_path / "images", table.file)
    images, out, csv = (tmp_path / name for name in ("images", "out", "labels.csv"))
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_READING, images, out, csv]).returncode == -signal.SIGKILL
    with pytest.raises(ElementsError, match="Run `elements ingest` again"):
        Dataset(out)
    resumed = ingest(images, out, table=csv)
    assert 50 <= len(reads) < 150
    resumed.verify(pixels=True)
    assert resumed.digest == ingest(images, tmp_path / "whole", table=csv).digest
    assert not [path for path in (out / ".elements").iterdir() if path.is_dir()]


def test_a_rerun_does_nothing_unless_a_file_or_a_label_changed(from_csv, table, tmp_path, reads):
    save_pictures(images := tmp_path / "images", table.file)
    first = from_csv(table, images)
    before = modified(first.path)
    from_csv(table, images)
    assert (len(reads), modified(first.path)) == (60, before)
    picture(99).save(images / table.file[7])
    second = from_csv(table, images)
    table.loc[7, "shiny"] = 1
    assert len({first.digest, second.digest, from_csv(table, images).digest}) == 3


def test_a_damaged_shard_is_named_and_written_again(from_csv, table):
    data = from_csv(table)
    (data.path / data.split("task", "test").files[0]).write_bytes(b"cut")
    with pytest.raises(ElementsError, match="Run `elements ingest` again"):
        data.verify()
    from_csv(table).verify(pixels=True)


def test_the_command_writes_what_python_does(cli, from_csv, table, photos, tmp_path):
    data = from_csv(table.assign(board=np.arange(60) // 2), classes="color", together="board", size=32, seed=3)
    options = ["--class", "color", "--together", "board", "--size", "32", "--seed", "3", "--out", tmp_path / "cli"]
    outcome = cli("ingest", photos, "--table", tmp_path / "labels.csv", *options)
    assert "60 images at 32 px, 3 concepts, 3 classes" in outcome.out
    assert f"digest {data.digest}" in outcome.out
    assert cli("verify", tmp_path / "cli", "--pixels").status == 0


@pytest.mark.parametrize("files_per_commit", [99, 2])
def test_it_goes_to_the_hub_and_back_with_added_labels(hub, from_csv, table, monkeypatch, files_per_commit):
    monkeypatch.setattr("elements_gen.dataset.hub_commits.FILES_PER_COMMIT", files_per_commit)
    data = from_csv(table, credit="By <b>Ann</b>, CC0")
    ids, flipped = data.ids("task", "test"), 1 - data.concepts("task", "test")
    write_added_labels(data.path / "labels" / "model", data.manifest, ids, flipped, flipped, {})
    publish(data, "lab/photos")
    repo = hub.repos["datasets", "lab/photos"]
    card = repo.files["README.md"].decode()
    assert "synthetic" not in card.lower()
    assert "By &#60;b&#62;Ann&#60;/b&#62;, CC0" in card
    fetched = open_dataset("lab/photos@main")
    fetched.verify(pixels=True)
    assert np.array_equal(fetched.concepts("task", "test", "model"), flipped)
    row = datasets.load_dataset("lab/photos")["test"][0]
    assert (row["id"], row["image"].size) == (ids[0], (12, 8))
    assert publish(from_csv(table, seed=1), "lab/photos").revision == repo.head


def test_an_upload_that_was_cut_off_goes_on(hub, from_csv, table, monkeypatch):
    from elements_gen.dataset import hub_commits, publishing

    data = from_csv(table)
    monkeypatch.setattr(hub_commits, "FILES_PER_COMMIT", 2)
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "plan", lambda *given: hub_commits.plan(*given)[:2])
        publish(data, "lab/photos")
    assert hub_commits.UNFINISHED in hub.repos["datasets", "lab/photos"].files
    publish(data, "lab/photos")
    assert open_dataset("lab/photos@main").digest == data.digest


def test_free_concepts_alone_have_no_classes_and_still_load(from_csv, table, tmp_path):
    data = from_csv(table, concepts=["shiny"])
    assert not data.has_classes("task")
    assert data.label_space.class_rule is None
    assert set(datasets.load_dataset(str(data.path), cache_dir=str(tmp_path / "cache"))["test"]["label"]) == {-1}


def test_an_edited_card_stays_and_the_new_one_is_announced(from_csv, table, capsys):
    out = from_csv(table).path
    (out / "README.md").write_text("Mine")
    from_csv(table, seed=1)
    assert "README.generated.md" in capsys.readouterr().err
    generate({"name": "few", "image_size": 64, "task": {"splits": {"train": 4}}}, out)
    assert "README.generated.md" in capsys.readouterr().err
    assert (out / "README.md").read_text() == "Mine"


def test_the_cards(root, tmp_path):
    if not (cards := root.parent / "shared" / "cards").is_dir():
        pytest.skip("the photographs are not beside the checkout")
    source = {"images": cards / "images", "out": tmp_path, "table": cards / "cards.csv"}
    with pytest.raises(ElementsError, match=r"shoot .*board .*--concepts count,color,shading,shape"):
        ingest(**source)
    rows = stored(ingest(**source, together="board", domain="shoot", task="dsc"))
    folders = rows.file.str.partition("/")[0].str.replace("-", " ").str.removesuffix("s")
    assert len(rows) == 4239
    assert rows.label.replace({"^one": "1", "^two": "2", "^three": "3"}, regex=True).tolist() == folders.tolist()
    assert rows[rows.domain == "task"].groupby("split").label.nunique().tolist() == [81] * 4
