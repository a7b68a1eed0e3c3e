"""The diagnostics on real images that we did not draw: scikit-learn's copy of the UCI handwritten digits."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from evaluator import ElementsError, diagnose_labels, diagnose_shift, rank_auxiliary_sets
from evaluator.diagnose.sources import Reader

DIGITS = load_digits()
ORDER = np.random.default_rng(0).permutation(1797)
PIXELS, DIGIT = DIGITS.data[ORDER], DIGITS.target[ORDER]
LABELS = pd.DataFrame({"even": DIGIT % 2 == 0, "loop": np.isin(DIGIT, [0, 6, 8, 9])}).astype(float)
AUX, TASK = slice(0, 900), slice(900, None)


def turned(pixels):
    return pixels.reshape(-1, 8, 8).transpose(0, 2, 1).reshape(-1, 64)


def test_the_ranking_follows_the_true_task_error_where_the_discriminator_is_blind():
    stamped = PIXELS[AUX].copy()
    stamped[:, 0] = 16  # a corner that no digit touches: easy to see, and harmless
    sets = {"turned": turned(PIXELS[AUX]), "stamped": stamped}
    assert rank_auxiliary_sets(sets, PIXELS[TASK]).verdict["cause"] == "cannot rank"
    report = rank_auxiliary_sets(sets, PIXELS[TASK], {"turned": LABELS[AUX], "stamped": LABELS[AUX][["loop", "even"]]})
    for concept in LABELS:
        ranked = report.detail["ranking"][concept]
        errors = [
            1
            - LogisticRegression(C=0.01, max_iter=500)
            .fit(sets[one["set"]], LABELS[concept][AUX])
            .score(PIXELS[TASK], LABELS[concept][TASK])
            for one in ranked
        ]
        assert [row["set"] for row in ranked] == ["stamped", "turned"]
        assert errors[0] < errors[1] - 0.1
        assert all(one["low"] < one["value"] < one["high"] for one in ranked)
    assert [row["rank"] for row in report.detail["ranking"]["even"]] == [1, 2]


def test_two_samples_of_one_distribution_share_a_rank_and_show_no_shift():
    sets, labels = {"a": PIXELS[:450], "b": PIXELS[450:900]}, {"a": LABELS[:450], "b": LABELS[450:900]}
    report = rank_auxiliary_sets(sets, PIXELS[TASK], labels)
    assert {one["rank"] for ranked in report.detail["ranking"].values() for one in ranked} == {1}
    assert report.detail["sets"]["a"]["metrics"]["d_discriminator"]["value"] < 0.15


def test_errors_that_follow_the_digit_are_systematic_and_random_misses_are_not():
    rng = np.random.default_rng(0)
    missed = LABELS * (rng.random(LABELS.shape) > 0.4)
    cued = LABELS.assign(loop=np.maximum(LABELS["loop"], (DIGIT == 4) & (rng.random(1797) < 0.4)))
    random, systematic = (diagnose_labels(PIXELS, LABELS, one[["loop", "even"]]) for one in (missed, cued))
    assert random.systematic is False and systematic.systematic is True
    assert random.error_rate.value > 5 * systematic.error_rate.value and random.concepts["even"][
        "misses"
    ] == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((PIXELS[:5], PIXELS), "has 5 rows"),
        ((PIXELS[:, :60], PIXELS), "60 dimensions and the task 64"),
        ((PIXELS * np.nan, PIXELS), "NaN"),
        ((PIXELS, PIXELS, np.ones((1797, 2))), "No concept"),
        ((PIXELS, PIXELS, LABELS[:9]), "1,797 rows"),
        ((PIXELS, PIXELS, LABELS[::-1]), "shuffled index"),
        ((PIXELS, PIXELS, LABELS * 2), "0 or 1"),
    ],
)
def test_bad_arrays_get_a_clear_message(arguments, words):
    with pytest.raises(ElementsError, match=words):
        diagnose_shift(*arguments)


def test_a_one_class_concept_is_named_and_left_out():
    report = diagnose_shift(PIXELS[:200], PIXELS[200:400], LABELS[:200].assign(ink=1))
    assert list(report.concepts) == ["even", "loop"] and "ink" in report.notes[0]


def test_tables_of_a_checked_subset_join_arrays_by_id(tmp_path, cli):
    np.save(tmp_path / "a.npy", PIXELS)
    save_file({"features": np.ascontiguousarray(PIXELS)}, tmp_path / "a.safetensors")
    surrogate = LABELS.assign(loop=np.maximum(LABELS["loop"], DIGIT == 4))
    checked = LABELS.sample(400, random_state=0)
    expected = diagnose_labels(PIXELS, checked.reindex(LABELS.index), surrogate).model_dump()["metrics"]

    def run(array="a.npy"):
        return cli(
            "diagnose",
            "labels",
            "--activations",
            tmp_path / array,
            "--true",
            tmp_path / "t.csv",
            "--surrogate",
            tmp_path / "s.csv",
            "--json",
        )

    checked.astype(bool).rename(columns=str.upper).to_csv(tmp_path / "t.csv", index_label="id", sep=";")
    surrogate.sample(frac=1, random_state=1).to_csv(tmp_path / "s.csv")
    assert json.loads(run().out)["metrics"] == json.loads(run("a.safetensors").out)["metrics"] == expected
    surrogate.rename(index="img{}".format).to_csv(tmp_path / "s.csv", index_label="id")
    checked.rename(index="img{}".format).to_csv(tmp_path / "t.csv", index_label="id")
    assert json.loads(run().out)["metrics"] == expected
    checked.to_csv(tmp_path / "t.csv", index=False)
    assert run().refused("`id` column")


def picture(row):
    return Image.fromarray((255 - PIXELS[row] * 15).astype(np.uint8).reshape(8, 8)).resize(
        (32, 32), Image.Resampling.NEAREST
    )


@pytest.fixture
def backbone(tiny_model):
    return f"timm:{tiny_model('timm')}"


def test_a_messy_folder_and_a_hugging_face_dataset_give_the_activations_of_clean_images(tmp_path, backbone):
    clean, messy = tmp_path / "clean", tmp_path / "messy"
    clean.mkdir()
    (messy / "deeper").mkdir(parents=True)
    for row in range(4):
        picture(row).convert("RGB").save(clean / f"{row}.png")
    picture(0).resize((128, 96), Image.Resampling.NEAREST).save(messy / "0.PNG")
    Image.merge("LA", [Image.new("L", (32, 32)), picture(1).point(lambda level: 255 - level)]).save(messy / "1.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(2).rotate(90).save(messy / "2.jpg", exif=exif, quality=100)
    Image.fromarray(np.asarray(picture(3)).astype(np.uint16) * 257).save(messy / "deeper" / "3.png")
    for stray in ("notes.txt", ".DS_Store", "._0.png", "Thumbs.db"):
        (messy / stray).write_text("not an image")
    rows = datasets.Dataset.from_dict({"picture": [picture(row) for row in range(4)]})
    rows.save_to_disk(tmp_path / "arrow")
    rows.to_parquet(tmp_path / "parquet" / "test.parquet")
    reader = Reader(backbone, 32, torch.device("cpu"))
    expected = reader.read(str(clean)).activations
    for name in ("messy", "arrow", "parquet#test"):
        distances = torch.cdist(reader.read(str(tmp_path / name)).activations, expected)
        assert (
            distances.argmin(dim=1).tolist() == [0, 1, 2, 3]
            and distances.diagonal()[1:].max() < 0.05 * distances.mean()
        )


def test_folders_of_positives_and_negatives_equal_a_table(tmp_path, backbone, cli):
    for row in range(60):
        places = [f"examples/{name}/{'Positive' if value else 'negative'}" for name, value in LABELS.iloc[row].items()]
        for folder, shown in (*((place, row) for place in places), ("task", row + 60)):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            picture(shown).save(tmp_path / folder / f"{row}.png")
    LABELS[:60].rename(index="{}.png".format).to_csv(tmp_path / "labels.csv", index_label="file")
    common = [
        "diagnose",
        "shift",
        "--aux",
        tmp_path / "examples",
        "--task",
        tmp_path / "task",
        "--backbone",
        backbone,
        "--size",
        32,
    ]
    by_folder, by_table = (
        json.loads(cli(*common, "--aux-labels", tmp_path / name, "--json").out) for name in ("examples", "labels.csv")
    )
    assert by_folder["metrics"] == by_table["metrics"] and by_folder["provenance"]["aux_rows"] == 60
    assert by_folder["metrics"]["bound"]["value"] > 0 and "bound" in cli(*common).out
    (tmp_path / "task" / "cut.png").write_bytes((tmp_path / "task" / "0.png").read_bytes()[:50])
    assert cli(*common).refused("cut.png cannot be read")


def test_rows_never_join_one_off_or_by_a_position_that_means_nothing(tmp_path, backbone, cli):
    np.save(tmp_path / "a.npy", PIXELS[:100])
    from_one = LABELS[:100].rename(index=lambda row: row + 1)
    from_one.to_csv(tmp_path / "s.csv", index_label="id")
    from_one[10:60].to_csv(tmp_path / "t.csv", index_label="id")
    tables = ["--true", tmp_path / "t.csv", "--surrogate", tmp_path / "s.csv", "--json"]
    report = json.loads(cli("diagnose", "labels", "--activations", tmp_path / "a.npy", *tables).out)
    assert report["metrics"]["error_rate"]["value"] == 0 and "from 1" in report["notes"][0]

    for row in range(24):  # in the order of their names, 10.png comes before 2.png
        picture(row).save(tmp_path / f"{row}.png")
    LABELS[:24].to_csv(tmp_path / "t.csv", index=False)
    assert cli("diagnose", "labels", "--images", tmp_path, "--backbone", backbone, "--size", 32, *tables).refused(
        "no `id`"
    )
    with pytest.raises(ElementsError, match="different indexes"):
        diagnose_labels(PIXELS, LABELS, LABELS[::-1])
