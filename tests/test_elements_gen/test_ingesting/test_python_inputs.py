import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from own_images import COLORS, picture, stored

from elements_gen import ElementsError, ingest

PIXELS = np.array([picture(row) for row in range(60)])


def test_every_way_to_hold_images_gives_the_same_dataset(table, photos, tmp_path):
    columns = table.drop(columns="file")
    forms = [PIXELS, [picture(row) for row in range(60)], torch.tensor(PIXELS).permute(0, 3, 1, 2) / 255]
    assert len({ingest(form, tmp_path, table=columns.to_dict("list")).digest for form in forms}) == 1
    by_paths = ingest([photos / name for name in table.file], tmp_path, table=columns)
    assert by_paths.digest == ingest(photos, tmp_path, table=table.sample(frac=1, random_state=0)).digest


def test_labels_may_be_arrays(tmp_path):
    concepts = np.random.default_rng(0).integers(-1, 2, (60, 2))
    splits = ["train"] * 50 + ["test"] * 10
    data = ingest(
        PIXELS, tmp_path, concepts=concepts, concept_names=["a", "b"], classes=torch.arange(60) % 3, split=splits
    )
    rows = stored(data)
    assert np.array_equal(rows[["a", "b"]], concepts)
    assert rows.label.tolist() == ["0", "1", "2"] * 20
    assert rows.index[rows.split == "test"].tolist() == list(range(50, 60))
    first = data.table("task", "test", ["source_row"])["source_row"][0].as_py()
    assert np.array_equal(next(data.pictures("task", "test")), PIXELS[first])


def test_concepts_may_be_a_data_frame_of_mixed_types(tmp_path):
    frame = pd.DataFrame({"a": [0, 1, None] * 20, "b": [True, False] * 30})
    assert stored(ingest(PIXELS, tmp_path, concepts=frame))[["a", "b"]][:3].to_numpy().tolist() == [
        [0, 1],
        [1, 0],
        [-1, 1],
    ]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"images": PIXELS / 100}, "floats from 0 to 1"),
        ({"images": PIXELS.reshape(60, -1)}, "as `activations`"),
        ({"images": PIXELS[:59]}, "60 rows, not 59"),
        ({"images": PIXELS, "classes": [0, 1]}, "2 rows, not 60"),
        ({"activations": np.full((60, 3), np.nan)}, r"activations\[0\] holds NaN"),
        ({"images": PIXELS, "label_sets": {"mine": np.ones((60, 3))}}, "the shape"),
        ({"images": PIXELS, "label_sets": {"../x": np.ones((60, 2))}}, "cannot name a label set"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, options, message):
    with pytest.raises(ElementsError, match=message):
        ingest(out=tmp_path, concepts=np.eye(2)[np.arange(60) % 2], **options)


def test_a_hugging_face_dataset_keeps_its_splits_and_class_numbers(table, photos, tmp_path):
    features = {
        "image": datasets.Image(),
        "color": datasets.ClassLabel(names=COLORS),
        "label": datasets.ClassLabel(names=["zebra", "unused", "ant"]),
    }
    images = [str(photos / name) for name in table.file[:30]] + [picture(row) for row in range(30, 60)]
    images[:30] = [{"path": path, "bytes": None} for path in images[:30]]
    rows = [{"image": image, "color": row % 3, "label": [0, 2, 2, -1][row % 4]} for row, image in enumerate(images)]
    whole = datasets.Dataset.from_generator(lambda: rows, datasets.Features(features), str(tmp_path / "cache"))
    backwards = whole.select(range(59, -1, -1))
    parts = datasets.DatasetDict(train=backwards.select(range(48)), test=backwards.select(range(48, 60)))
    data = ingest(parts, tmp_path / "out", classes="label")
    result = stored(data)[::-1]
    assert data.vocabulary.classes == ["zebra", "unused", "ant"]
    assert result.label.fillna("").tolist() == ["zebra", "ant", "ant", ""] * 15
    assert result.blue.tolist() == [1, 0, 0] * 20
    assert (result.split == "test").tolist() == [True] * 12 + [False] * 48
    first = data.table("task", "test", ["source_row"])["source_row"][0].as_py()
    assert np.array_equal(next(data.pictures("task", "test")), PIXELS[59 - first])
    with pytest.raises(ElementsError, match="label may be the class"):
        ingest(whole, tmp_path / "out")


def test_activations_stand_in_for_images(table, from_csv, tmp_path):
    activations = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)
    data = ingest(activations=activations, out=from_csv(table).path, table=table, file="file")
    rows = data.table("task", "train", ["source_row"])["source_row"].to_numpy()
    assert np.array_equal(data.stored_activations("task", "train"), activations[rows])
    assert data.files("task", "train") == table.file[rows].tolist()
    assert (data.has_images, data.samples("task", 3)) == (False, [])
    assert not (data.path / "preview.png").exists()
    data.verify(pixels=True)
    loaded = datasets.load_dataset(str(data.path), cache_dir=str(tmp_path / "cache"))["train"]
    assert loaded[0]["activations"] == activations[rows[0]].tolist()
    with pytest.raises(ElementsError, match="holds activations"):
        data.images("task", "train")


def test_label_sets_read_back_with_their_error_rates(tmp_path):
    truth = np.eye(2, dtype=int)[np.arange(60) % 2]
    mine = truth.copy()
    mine[:6], mine[6:10] = 1 - mine[:6], -1
    sites = ["here"] * 40 + ["there"] * 20
    data = ingest(PIXELS, tmp_path, concepts=truth, label_sets={"mine": mine}, domain=sites, task="here")
    rows = data.table("task", "train", ["source_row"])["source_row"].to_numpy()
    assert data.label_sets == ["mine"]
    assert np.array_equal(data.concepts("task", "train", "mine"), mine[rows])
    assert data.manifest.error_rates["mine"]["all"] == 6 / 36
    data.verify(pixels=True)
