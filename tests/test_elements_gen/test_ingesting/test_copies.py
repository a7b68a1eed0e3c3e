"""Copies that were resized or saved again stay in one split, and images that merely look alike do not have to."""

import runpy

import numpy as np
import pandas as pd
import pytest
from own_images import stored
from PIL import Image

from elements_gen import ingest

COUNT = 20


def photograph(number):
    return Image.fromarray(np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8)).resize((160, 120))


@pytest.fixture
def with_copies(tmp_path):
    """Ingests each photograph as it is, saved again, and at half its size."""
    rows = []
    for number in range(COUNT):
        photograph(number).save(tmp_path / f"{number}.png")
        photograph(number).save(tmp_path / f"{number}.jpg", quality=60)
        photograph(number).resize((80, 60)).save(tmp_path / f"{number}.webp")
        rows += [{"file": f"{number}.{kind}", "spot": number % 2} for kind in ("png", "jpg", "webp")]

    def run(columns=None, **options):
        table = pd.DataFrame(rows).assign(**columns or {})
        return ingest(tmp_path, tmp_path / "out", table=table, concepts="spot", **options)

    return run


def splits_of_each(data):
    rows = stored(data)
    return rows.groupby(rows.index // 3).split.nunique()


def test_copies_share_a_split_and_are_named(with_copies):
    data = with_copies()
    assert splits_of_each(data).tolist() == [1] * COUNT
    assert "Kept in one split, as resized or saved copies: 0.jpg (as 0.png)" in data.manifest.notes[0]
    assert splits_of_each(with_copies(find_copies=False)).max() > 1


def test_a_copy_of_a_test_image_leaves_a_given_train_split(with_copies):
    data = with_copies({"part": ["test", "train", "train"] * 4 + ["train"] * 48}, split="part")
    assert stored(data).index.tolist() == [0, 3, 6, 9, *range(12, 60)]


def test_a_look_alike_with_other_labels_is_not_left_out(with_copies):
    data = with_copies(
        {"part": ["test", "train", "train"] * 4 + ["train"] * 48, "spot": [0, 1, 1] * COUNT}, split="part"
    )
    assert len(stored(data)) == 3 * COUNT


def test_a_changed_copy_may_be_another_domain(with_copies):
    data = with_copies({"kind": ["clean", "jpeg", "small"] * COUNT}, domain="kind", task="clean")
    assert len(stored(data)) == 3 * COUNT and splits_of_each(data).max() == 1


def test_drawn_scenes_are_no_copies(tiny, tmp_path):
    images = np.concatenate([batch for domain in ("task", "ood") for batch in tiny.images(domain, "train")])
    assert not ingest(images, tmp_path, table={"spot": np.arange(len(images)) % 2}).manifest.notes


def test_photographs_of_one_thing_in_slightly_other_light_are_no_copies(tmp_path):
    light = np.random.default_rng(0).normal(0, 1.5, (60, 3, 3, 3)).astype(np.float32)
    images = [(np.asarray(photograph(0)) + np.kron(one, np.ones((40, 54, 1)))[:, :160]).clip(0, 255) for one in light]
    assert not ingest(np.array(images, np.uint8), tmp_path, table={"spot": np.arange(60) % 2}).manifest.notes


def test_the_script_counts_both_kinds_of_error(tmp_path, root, capsys):
    for number in range(COUNT):
        photograph(number).save(tmp_path / f"{number}.png")
    runpy.run_path(str(root / "scripts" / "copy_errors.py"))["main"](tmp_path)
    assert "100.0% are found.\n0 of the images" in capsys.readouterr().out
