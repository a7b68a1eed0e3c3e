"""Regenerating replaces what we wrote and nothing else."""

import json
import shutil

import datasets
import pyarrow.parquet as pq
import pytest
from PIL import Image
from scenarios import small

from elements_gen import Dataset, ElementsError, builtin_scenarios, contact_sheet, generate
from elements_gen.common.files import is_desktop_litter
from elements_gen.common.images import list_images


@pytest.fixture
def loads_own_rows(tmp_path):
    def check(data):
        loaded = datasets.load_dataset(str(data.path), cache_dir=str(tmp_path / "hf"))
        return loaded["train"]["id"][:] == data.table("task", "train", ["id"])["id"].to_pylist()

    return check


@pytest.fixture
def first_release(root, tmp_path):
    """The stored folder, with the preview that release 0.1.0 drew for it."""
    folder = shutil.copytree(root / "tests" / "stored" / "format-1" / "dataset", tmp_path / "stored")
    contact_sheet(Dataset(folder).manifest.scenario).save(folder / "preview.png")
    return folder


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text + "Cite us.\n",
        lambda text: text.replace("pretty_name:", "license: mit\npretty_name:"),
        lambda _: "# Our shapes\n",
    ],
)
def test_an_edited_card_stays_and_load_dataset_gives_the_new_rows(tmp_path, loads_own_rows, edit):
    out = tmp_path / "out"
    assert loads_own_rows(generate(small(), out))
    edited = edit((out / "README.md").read_text())
    (out / "README.md").write_text(edited)
    for options in ({"seed": 1}, {"seed": 2, "shard_rows": 20}, {}):
        assert loads_own_rows(generate(small(), out, **options))
        assert (out / "README.md").read_text() == edited


def test_our_card_stands_beside_an_edited_one_until_that_is_removed(tmp_path):
    generate(small(), tmp_path)
    (tmp_path / "README.md").write_text("# Our shapes\n")
    data = generate(small(), tmp_path, seed=1)
    assert data.digest in (tmp_path / "README.generated.md").read_text()
    (tmp_path / "README.md").unlink()
    generate(small(), tmp_path, seed=1)
    assert data.digest in (tmp_path / "README.md").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {
        ".elements",
        "README.md",
        "manifest.json",
        "preview.png",
        "task",
    }


def test_other_line_endings_are_no_edit(tmp_path):
    generate(small(), tmp_path)
    card = tmp_path / "README.md"
    card.write_bytes(card.read_bytes().replace(b"\n", b"\r\n"))
    assert generate(small(), tmp_path, seed=1).digest in card.read_text()


def test_our_preview_is_replaced_and_a_users_stays(tmp_path):
    preview = generate(small(), tmp_path).path / "preview.png"
    first = preview.read_bytes()
    generate(small(), tmp_path, seed=1)
    assert preview.read_bytes() != first
    Image.new("RGB", (9, 9)).save(preview)
    users = preview.read_bytes()
    generate(small(), tmp_path, seed=2)
    assert preview.read_bytes() == users


@pytest.mark.parametrize("name", ["task/test-00000-of-00001.parquet", ".huggingface.yaml"])
def test_a_users_file_where_ours_must_go_stops_the_run_before_anything_changes(tmp_path, name):
    earlier = generate(small(), tmp_path)
    (tmp_path / name).write_text("mine: 1")
    with pytest.raises(ElementsError, match="we wrote"):
        generate(small({"splits": {"train": 40, "test": 8}}), tmp_path)
    assert (tmp_path / name).read_text() == "mine: 1"
    earlier.verify()


def test_the_first_releases_card_and_preview_are_recognised_as_ours(first_release, loads_own_rows):

    data = generate(small(), first_release)
    assert data.digest in (first_release / "README.md").read_text()
    assert not (first_release / "README.generated.md").exists()
    assert Image.open(first_release / "preview.png").tobytes() == contact_sheet(small()).tobytes()
    assert loads_own_rows(data)


def test_an_edit_to_the_first_releases_card_stays(first_release, loads_own_rows):
    card = first_release / "README.md"
    edited = card.read_text().replace("seed: 0", "seed: 0  # as in our paper")
    card.write_text(edited)
    assert loads_own_rows(generate(small(), first_release))
    assert card.read_text() == edited


def test_a_rerun_seals_the_first_releases_folder_and_changes_nothing_else_in_its_manifest(first_release):
    before = json.loads((first_release / "manifest.json").read_text())
    held = Dataset(first_release)
    generate(before["scenario"], first_release)
    after = json.loads((first_release / "manifest.json").read_text())
    assert after.pop("seal")
    assert after == before
    held.verify()


@pytest.mark.parametrize("name", [".DS_Store", "._README.md", "Thumbs.db", "Desktop.ini", "__MACOSX/a.png"])
def test_a_folder_with_only_a_file_managers_litter_counts_as_empty(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("litter")
    assert generate(small(), tmp_path).domains == ["task"]
    assert (tmp_path / name).read_text() == "litter"


@pytest.mark.parametrize("name", ["notes.txt", ".gitignore", "_draft.csv", "my.DS_Store.txt", "../data"])
def test_a_users_file_is_not_litter(name):
    assert not is_desktop_litter(name)


def test_listings_pass_over_litter(tmp_path, monkeypatch):
    for name in ("a.png", "._a.png", "$RECYCLE.BIN/b.png", "mine.yaml", "._mine.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setattr("elements_gen.scenario.loading.files", lambda _: tmp_path)
    assert list_images(tmp_path, 10) == [tmp_path / "a.png"]
    assert list(builtin_scenarios()) == ["mine"]


def test_a_shard_that_the_user_rewrote_is_not_drawn_over(tmp_path):
    data = generate(small(), tmp_path)
    shard = tmp_path / next(iter(data.manifest.files))
    pq.write_table(pq.read_table(shard, columns=["id"]), shard)
    with pytest.raises(ElementsError, match="has been rewritten"):
        generate(small(), tmp_path)
    assert pq.read_schema(shard).names == ["id"]


def test_a_key_added_to_the_manifest_is_an_edit(tmp_path):
    generate(small(), tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace("{", '{"note": "mine",', 1))
    with pytest.raises(ElementsError, match="edited"):
        Dataset(tmp_path)
