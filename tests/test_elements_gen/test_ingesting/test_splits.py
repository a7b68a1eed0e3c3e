import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from own_images import picture, stored
from PIL import Image

from elements_gen import ElementsError
from elements_gen.ingesting.annotations import Annotations, Classes, Concepts
from elements_gen.ingesting.originals import Originals
from elements_gen.ingesting.splitting import split_rows


def test_drawn_splits_share_every_class_alike(from_csv, table):
    rows = stored(from_csv(table))
    counts = pd.crosstab(rows.label, rows.split)
    assert counts[["train", "validation", "test", "reference"]].to_numpy().tolist() == [[5, 1, 2, 2]] * 6


def test_the_seed_decides_the_rows_and_the_tables_order_does_not(from_csv, table):
    first = from_csv(table)
    files = first.files("task", "train")
    assert files != [file for file in table.file if file in files]
    assert from_csv(table[::-1]).digest == first.digest
    assert set(from_csv(table, seed=1).files("task", "train")) != set(files)


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_no_image_or_unit_is_in_two_splits_and_train_has_every_class(seed):
    dice, count = np.random.default_rng(seed), 200
    classes, together = dice.geometric(0.3, count) - 2, dice.integers(-1, 150, count)
    identities = np.arange(count)
    identities[dice.choice(count, 10)] = dice.choice(count, 10)
    identities = np.unique(identities, return_inverse=True)[1]
    domains = (dice.random(count) < 0.4).astype(int)
    concepts = Concepts(["a"], np.zeros((count, 1), np.int8), {})
    rows = Annotations(concepts, Classes([], classes), None, together, domains, {"task": "a", "other": "b"})
    parts, _ = split_rows(rows, Originals(count, bytes), identities, identities, seed)

    kept = pd.concat(pd.DataFrame({"row": chosen, "domain": p.domain, "split": p.split}) for p, chosen in parts.items())
    kept = kept.assign(image=identities[kept.row], unit=together[kept.row], label=classes[kept.row])
    task = kept[kept.domain == "task"]
    assert kept.row.is_unique
    assert set(kept.image) == set(identities)
    assert kept.groupby("image")[["domain", "split"]].nunique().max().max() == 1
    assert kept[kept.unit >= 0].groupby("unit").split.nunique().max() == 1
    assert task.split.nunique() == 4
    assert set(task.label) - {-1} <= set(task[task.split == "train"].label)


def test_rows_that_belong_together_are_adjacent(from_csv, table):
    table["board"] = np.arange(60) % 12
    boards = from_csv(table, together="board").table("task", "train", ["source_row"])["source_row"].to_numpy() % 12
    assert np.count_nonzero(np.diff(boards)) == len(set(boards)) - 1


@pytest.mark.parametrize(
    "heading, spellings, given",
    [
        ("split", ["Train", "dev", "TEST"], ["train", "validation", "test"]),
        ("split", [0, 1, 2], ["train", "validation", "test"]),
        ("is_training_image", [1, 1, 0], ["train", "train", "test"]),
    ],
)
def test_given_splits_stay_and_missing_ones_come_from_train(from_csv, table, heading, spellings, given):
    rows = stored(from_csv(table.assign(**{heading: np.repeat(spellings, [36, 12, 12])}), split=heading))
    expected = np.repeat(given, [36, 12, 12])
    for split in set(given) - {"train"}:
        assert (rows.split == split).tolist() == (expected == split).tolist()
    assert rows.split.nunique() == 4


def test_splits_that_cannot_be_right_are_refused(from_csv, table):
    table["split"] = ["train"] * 48 + ["test"] * 12
    with pytest.raises(ElementsError, match="unclear which split"):
        from_csv(table.assign(split=[0, 1] * 30), split="split")
    with pytest.raises(ElementsError, match="in test but not in train, so no model can learn them: owl"):
        from_csv(table.assign(bird=["hen", "jay"] * 29 + ["owl"] * 2), split="split", classes="bird")
    with pytest.raises(ElementsError, match="board 4 lie in several splits"):
        from_csv(table.assign(board=np.arange(60) // 10), split="split", together="board")
    with pytest.raises(ElementsError, match="too few rows"):
        from_csv(table.drop(columns="split").assign(board=np.arange(60) // 20), together="board")


def test_a_combination_seen_only_in_test_is_named(from_csv, table, capsys):
    table["split"] = np.where((table.color == "red") & (table["shape"] == "round"), "test", "train")
    from_csv(table, split="split")
    assert "in test but not in train: red round" in capsys.readouterr().err


def test_each_value_is_a_domain(from_csv, table):
    data = from_csv(
        table.assign(site=np.repeat(["Lab", "St. Mary's", "task"], [36, 12, 12])), domain="site", task="lab"
    )
    assert data.manifest.domain_values == {"task": "Lab", "st_mary_s": "St. Mary's", "task_domain": "task"}
    assert {name: split.rows for name, split in data.manifest.splits["st_mary_s"].items()} == {"train": 9, "test": 3}
    assert stored(data).domain.tolist() == ["task"] * 36 + ["st_mary_s"] * 12 + ["task_domain"] * 12


@pytest.mark.parametrize("width", [12, 300], ids=["small", "decoded as a draft"])
def test_a_copy_in_another_encoding_leaves_train_and_test_stays(from_csv, table, photos, tmp_path, capsys, width):
    images = shutil.copytree(photos, tmp_path / "images")
    picture(99, width, width).save(images / "tested.jpg")
    Image.open(images / "tested.jpg").save(images / "copy.bmp")
    table.loc[0, "file"], table.loc[59, "file"] = "copy.bmp", "tested.jpg"
    rows = stored(from_csv(table.assign(split=["train"] * 48 + ["test"] * 12), images, split="split", size=16))
    assert rows.index.tolist() == list(range(1, 60))
    assert "copy.bmp (as tested.jpg)" in capsys.readouterr().err
