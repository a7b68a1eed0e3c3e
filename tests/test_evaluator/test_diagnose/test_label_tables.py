"""Label tables reach the rows and the concepts that they are about, or are refused."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from evaluator import ElementsError, diagnose_labels
from evaluator.diagnose.joining import joined, name_rows
from evaluator.diagnose.label_tables import ColumnChoices, every_concept, read_labels
from evaluator.diagnose.sources import Reader, Source

ROWS = 60
ACTIVATIONS = np.random.default_rng(0).normal(size=(ROWS, 4)).astype(np.float32)
NAMES = [f"p{row}.jpg" for row in range(ROWS)]
TRUE = pd.DataFrame((ACTIVATIONS[:, :2] > 0).astype(int), columns=["wing_tip", "beak"])
SURROGATE = TRUE.assign(wing_tip=TRUE["wing_tip"] ^ (np.arange(ROWS) < 6)).astype(int)
ERROR_RATE = pytest.approx(0.05)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


@pytest.fixture
def diagnose(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", ACTIVATIONS)

    def run(true, surrogate, *options, activations="a.npy", index=False):
        paths = []
        for name, table in (("true.csv", true), ("surrogate.csv", surrogate)):
            if not isinstance(table, str):
                table.to_csv(name, index=index)
            paths.append(table if isinstance(table, str) else name)
        files = ["--activations", activations, "--true", paths[0], "--surrogate", paths[1]]
        return cli("diagnose", "labels", *files, "--json", *options)

    return run


def error_rate(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["metrics"]["error_rate"]["value"]


def test_ids_under_an_unusual_heading_are_refused_until_they_are_named(diagnose):
    tables = TRUE.assign(photo=NAMES), shuffled(SURROGATE.assign(photo=NAMES))[1:]
    assert diagnose(*tables).refused("--id-column photo")
    assert error_rate(diagnose(*tables, "--id-column", "photo")) == pytest.approx(6 / 118)


def test_a_concept_without_any_label_is_refused_and_not_counted_as_right(diagnose):
    tables = TRUE, SURROGATE.assign(wing_tip=np.nan)
    assert diagnose(*tables).refused("wing_tip is empty in every row", "--ignore-column wing_tip")
    assert error_rate(diagnose(*tables, "--ignore-column", "wing_tip")) == 0


def test_numbers_under_an_unusual_heading_are_refused_until_they_are_named(diagnose):
    tables = TRUE.assign(id=range(ROWS)), shuffled(SURROGATE.assign(nr=np.arange(float(ROWS))))
    assert diagnose(*tables).refused("nr of row 1", "--id-column")
    assert error_rate(diagnose(*tables, "--id-column", "nr")) == ERROR_RATE
    assert diagnose(TRUE, SURROGATE, "--id-column", "nr").refused("no table has a column nr")


def test_a_shuffled_index_is_refused_until_it_is_settled(diagnose):
    tables = shuffled(TRUE), SURROGATE
    assert diagnose(*tables, index=True).refused("shuffled index", "--id-column index")
    assert error_rate(diagnose(*tables, "--id-column", "index", index=True)) == ERROR_RATE
    relabelled = TRUE.set_axis(shuffled(TRUE).index), SURROGATE
    assert error_rate(diagnose(*relabelled, "--ignore-column", "index", index=True)) == ERROR_RATE


def test_a_shuffled_index_is_not_trusted_against_a_table_with_ids(diagnose):
    tables = TRUE.assign(id=range(ROWS)), SURROGATE.set_axis(shuffled(TRUE).index)
    assert diagnose(*tables, index=True).refused("shuffled index")


def test_a_shuffled_index_is_seen_behind_a_later_one(diagnose):
    saved_twice = shuffled(TRUE).reset_index(names="Unnamed: 0")
    assert diagnose(saved_twice, SURROGATE, index=True).refused("--id-column 'Unnamed: 0'")


def test_tables_from_r_and_from_pandas_match(diagnose):
    from_r = TRUE.map("FT".__getitem__).rename(columns={"wing_tip": "Wing.Tip"}, index=lambda row: row + 1)
    assert error_rate(diagnose(from_r, SURROGATE, index=True)) == ERROR_RATE


def test_a_concept_is_never_left_out_for_its_words_or_its_spelling(diagnose):
    worded = SURROGATE.assign(wing_tip=SURROGATE["wing_tip"].map(["absent", "present"].__getitem__))
    assert diagnose(TRUE, worded).refused("wing_tip holds words")
    assert diagnose(TRUE, SURROGATE.rename(columns={"wing_tip": "has_wing_tip"})).refused(
        "has wing_tip", "has_wing_tip"
    )


def test_columns_that_hold_no_error_can_be_left_out(diagnose):
    assert error_rate(diagnose(TRUE, SURROGATE.assign(tail=1, note="fine"))) == ERROR_RATE
    tables = TRUE.assign(split="train"), SURROGATE.assign(split="train")
    assert error_rate(diagnose(*tables, "--ignore-column", "split")) == ERROR_RATE


def test_auxiliary_tables_keep_every_concept_under_one_spelling(tmp_path):
    TRUE.rename(columns={"wing_tip": "Wing Tip"}).assign(size="big").to_csv(path := tmp_path / "labels.csv")
    with pytest.raises(ElementsError, match="size holds words"):
        every_concept(read_labels(path, ColumnChoices()), [])
    assert every_concept(read_labels(path, ColumnChoices(ignored=["size"])), ["wing_tip"]) == ["beak", "wing_tip"]


def test_bare_tensors_are_activations_and_labels(diagnose):
    torch.save(torch.tensor(ACTIVATIONS, requires_grad=True), "a.pt")
    torch.save(torch.tensor(TRUE.to_numpy()).bool(), "true.pt")
    np.savez("surrogate.npz", 2 * SURROGATE.to_numpy() - 1)
    assert error_rate(diagnose("true.pt", "surrogate.npz", activations="a.pt")) == ERROR_RATE


@pytest.mark.parametrize("name", ["a.npz", "a.pt"])
def test_ids_saved_with_the_activations_decide_the_order(tmp_path, name):
    np.savez(tmp_path / "a.npz", features=ACTIVATIONS, paths=NAMES, y=TRUE["beak"])
    torch.save({"features": torch.tensor(ACTIVATIONS), "paths": NAMES}, tmp_path / "a.pt")
    shuffled(TRUE.assign(file=NAMES)).to_csv(tmp_path / "labels.csv")
    source = Reader("cnn", 32, torch.device("cpu")).read(str(tmp_path / name))
    assert (source.activations == ACTIVATIONS).all()
    assert (labels_of(source, tmp_path / "labels.csv") == TRUE.to_numpy()).all()


def labels_of(source, path):
    table = read_labels(path, ColumnChoices())
    name_rows(source, [table], ColumnChoices())
    return joined(table, source, list(TRUE))


def test_a_dataset_joins_by_the_column_that_the_table_names_and_never_by_the_tables_order(tmp_path, monkeypatch):
    numbers = list(shuffled(TRUE).index)
    rows = datasets.Dataset.from_dict({"image": [Image.new("L", (2, 2))] * ROWS, "image_id": numbers})
    rows.save_to_disk(tmp_path / "rows")
    monkeypatch.setattr(Reader, "_encode", lambda *_: ACTIVATIONS)
    reader = Reader("cnn", 32, torch.device("cpu"))
    TRUE.assign(image_id=numbers).sort_values("image_id").to_csv(path := tmp_path / "labels.csv", index=False)
    assert (labels_of(reader.read(str(tmp_path / "rows")), path) == TRUE.to_numpy()).all()
    TRUE.assign(file=NAMES).to_csv(path, index=False)
    with pytest.raises(ElementsError, match="has no column file"):
        labels_of(reader.read(str(tmp_path / "rows")), path)


def test_a_path_does_not_join_a_namesake_in_another_folder(tmp_path):
    source = Source("photos", ACTIVATIONS, [[f"dog/{name}"] for name in NAMES])
    TRUE.assign(path=[f"C:\\photos\\dog\\{name}" for name in NAMES]).to_csv(path := tmp_path / "labels.csv")
    assert (labels_of(source, path) == TRUE.to_numpy()).all()
    TRUE.assign(path=[f"cat/{name}" for name in NAMES]).to_csv(path)
    with pytest.raises(ElementsError, match="is no image"):
        labels_of(source, path)


IN_PYTHON = {
    "-1 and 1": 2 * SURROGATE.to_numpy() - 1,
    "words, respelt and reordered": SURROGATE.map("NY".__getitem__)
    .rename(columns={"wing_tip": "Wing Tip"})
    .iloc[:, ::-1],
}


@pytest.mark.parametrize("form", IN_PYTHON)
def test_labels_in_python_are_read_as_those_of_a_file(form):
    assert diagnose_labels(ACTIVATIONS, TRUE, IN_PYTHON[form]).error_rate.value == ERROR_RATE


def test_a_masked_label_is_unknown():
    masked = np.ma.masked_array(SURROGATE.to_numpy(), (SURROGATE != TRUE).to_numpy())
    assert diagnose_labels(ACTIVATIONS, TRUE, masked).error_rate.value == 0


NAMED = TRUE.set_axis(NAMES)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((ACTIVATIONS, NAMED["beak"], shuffled(NAMED["beak"])), "different indexes"),
        ((shuffled(pd.DataFrame(ACTIVATIONS, NAMES)), NAMED, NAMED), "in another order"),
        ((ACTIVATIONS, TRUE, SURROGATE, ["beak", "wing_tip"]), "in another order"),
        ((ACTIVATIONS, TRUE, SURROGATE.assign(beak=-1)), "has -1 in row 0, column 1"),
    ],
)
def test_a_doubt_in_python_is_refused(arguments, words):
    with pytest.raises(ElementsError, match=words):
        diagnose_labels(*arguments)


def test_the_index_of_a_reversed_frame_survives_parquet(diagnose):
    TRUE[::-1].to_parquet("true.parquet")
    assert diagnose("true.parquet", SURROGATE).refused("--id-column index")
    assert error_rate(diagnose("true.parquet", SURROGATE, "--id-column", "index")) == ERROR_RATE


def test_row_numbers_that_could_start_at_either_are_refused_until_that_is_said(diagnose):
    true, surrogate = (table.assign(id=range(1, ROWS + 1))[:30] for table in (TRUE, SURROGATE))
    assert diagnose(true, surrogate).refused("--first-row")
    assert error_rate(diagnose(true, surrogate, "--first-row", 1)) == pytest.approx(6 / 60)


def test_a_subset_from_one_is_not_joined_to_a_table_from_zero(diagnose):
    true = TRUE.assign(id=range(1, ROWS + 1))[:40]
    assert diagnose(true, SURROGATE.assign(id=range(ROWS))).refused("one row apart")


def listed(frame, separator="|"):
    cells = [separator.join(frame.columns[row == 1]) or "No Finding" for row in frame.to_numpy()]
    return pd.DataFrame({"id": range(ROWS), "parts": cells})


def test_several_labels_in_a_cell_are_concepts(diagnose):
    assert error_rate(diagnose(TRUE, listed(SURROGATE))) == ERROR_RATE
    listed(SURROGATE, ", ").to_json("surrogate.jsonl", orient="records", lines=True)
    assert error_rate(diagnose(listed(TRUE), "surrogate.jsonl")) == ERROR_RATE
    assert diagnose(TRUE, listed(SURROGATE, " ").rename(columns={"parts": "beak"})).refused("--separator 'beak= '")


def test_a_label_that_one_table_never_lists_is_absent_there(diagnose):
    true = TRUE.assign(tail=(np.arange(ROWS) < 6).astype(int))
    assert error_rate(diagnose(listed(true), listed(TRUE))) == pytest.approx(6 / 180)
    assert error_rate(diagnose(listed(true), listed(TRUE), "--ignore-column", "tail")) == 0


@pytest.mark.parametrize("tick", ["1", "x"])
def test_positives_and_blanks_are_refused_until_the_blank_is_explained(tmp_path, tick):
    TRUE.map(["", tick].__getitem__).to_csv(path := tmp_path / "labels.csv")
    with pytest.raises(ElementsError, match=r"wing_tip holds only positives and blanks.*--blank"):
        read_labels(path, ColumnChoices())
    assert (read_labels(path, ColumnChoices(blank="absent")).values == TRUE.to_numpy()).all()
    assert (np.isnan(read_labels(path, ColumnChoices(blank="unknown")).values) == (TRUE == 0).to_numpy()).all()


def test_near_and_far_are_not_no_and_false(diagnose):
    letters = SURROGATE.assign(beak=SURROGATE["beak"].map("NF".__getitem__))
    assert diagnose(TRUE, letters).refused("beak holds words")
    with pytest.raises(ElementsError, match="beak of row 1"):
        diagnose_labels(ACTIVATIONS, TRUE, letters)


def test_a_path_from_another_machine_joins_the_one_image_of_its_name(tmp_path):
    source = Source("photos", ACTIVATIONS, [[f"dog/{name}"] for name in NAMES])
    table = TRUE.assign(image=[f"/data/upload/1/0a1b2c3d-{name}" for name in NAMES])
    table = table.assign(id=range(ROWS), annotation_id=7, annotator=1, created_at="", updated_at="", lead_time=2.5)
    table.to_csv(path := tmp_path / "labels.csv", index=False)
    assert (labels_of(source, path) == TRUE.to_numpy()).all()
    table.assign(image=[f"/day{row}/p0.jpg" for row in range(ROWS)]).to_csv(path, index=False)
    with pytest.raises(ElementsError, match=r"both fit dog/p0\.jpg"):
        labels_of(source, path)


def test_options_settle_blanks_and_signs(diagnose):
    assert (
        error_rate(diagnose(TRUE, SURROGATE.map(["", "x"].__getitem__), "--blank", "absent", index=True)) == ERROR_RATE
    )
    assert error_rate(diagnose(TRUE, listed(SURROGATE, " "), "--separator", "parts= ")) == ERROR_RATE
