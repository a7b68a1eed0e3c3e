"""A table of scores, matched to a dataset."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from elements_gen import ElementsError, generate
from evaluator import evaluate
from evaluator.submissions.matching import match_columns
from evaluator.submissions.scales import check_logits
from evaluator.submissions.table_files import frame_table


@pytest.fixture(scope="module")
def frame(tiny):
    """Noisy probabilities for the task's test rows."""
    truth = tiny.concepts("task", "test")
    values = (1 / (1 + np.exp(1 - 2 * truth - np.random.default_rng(0).normal(size=truth.shape)))).round(6)
    return pd.DataFrame(
        {"id": tiny.table("task", "test", ["id"])["id"].to_pylist()}
        | dict(zip(tiny.manifest.concepts, values.T, strict=True))
    )


@pytest.fixture(scope="module")
def clean(frame, synthetic, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.parquet"
    frame.to_parquet(path)
    return evaluate(path, synthetic, scale="probability")


def r_table(frame):
    return frame.set_axis([str(n + 1) for n in range(len(frame))]).to_csv(sep=" ", quoting=2, index_label=False)


WRITERS = {
    "pandas": lambda f: f.to_csv(),
    "pandas, ids as the index": lambda f: f.set_index("id").rename_axis(None).to_csv(),
    "pandas, saved twice": lambda f: f.reset_index().rename(columns={"index": "Unnamed: 0"}).to_csv(),
    "R write.csv2": lambda f: f.to_csv(sep=";", decimal=",", quoting=2),
    "R write.table": r_table,
    "Excel": lambda f: (
        "\ufeffsep=;\r\n" + f.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n") + ";;;\r\n"
    ),
    "quoted decimal commas": lambda f: f.to_csv(decimal=",", index=False),
    "a column of remarks": lambda f: f.assign(Remarks="fine, really.").to_csv(index=False),
    "respelt": lambda f: f.rename(
        columns={"spots_polka": "spots.polka", "stripes_diagonal": "Stripes Diagonal", "id": "Image ID"}
    ).to_csv(),
    "tabs": lambda f: f.to_csv(sep="\t", index=False),
    "title": lambda f: "Scores by id, run 3\n\n" + f.to_csv(index=False).replace("\n", "\n\n", 3),
    "shuffled and upper-case": lambda f: (
        f.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=lambda c: f" {c.upper()} ").to_csv(index=False)
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_table_gives_the_same_report_however_it_was_saved(frame, clean, synthetic, tmp_path, writer):
    (tmp_path / "saved.csv").write_bytes(WRITERS[writer](frame).encode())
    assert evaluate(tmp_path / "saved.csv", synthetic, scale="probability").metrics == clean.metrics


def test_a_table_of_test_rows_gives_h_star_but_no_h(clean):
    assert 0.4 < clean.h_star.value < 0.9
    assert "task/train" in clean.h.reason


def test_a_data_frame_is_a_table(frame, clean, synthetic):
    for form in (frame, frame.set_index("id"), frame.set_index("id", drop=False)):
        assert evaluate(form, synthetic, scale="probability").metrics == clean.metrics


def put(frame, value):
    frame = frame.astype({"red": object})
    frame.loc[17, "red"] = value
    return frame


FAULTS = {
    "no row for 12 of 144 test images": lambda f: f.drop(range(17, 29)),
    "2 times": lambda f: pd.concat([f, f[:1]]),
    "empty, NaN or infinite (first: red of task/test/17-": lambda f: put(f, np.nan),
    "'high', which is not a number": lambda f: put(f, "high"),
    "the column red holds words": lambda f: f.assign(red="high"),
    "both commas and points": lambda f: put(f, "1,000.5"),
    "declared as probabilities": lambda f: put(f, 3.2),
    "not ids of this dataset": lambda f: f.assign(id=[name.split("-")[0] for name in f["id"]]),
    "no `id` column": lambda f: f.rename(columns={"id": "key"}),
    "column red 2 times": lambda f: f.assign(RED=0.5),
    "'cat' is not a class": lambda f: f.assign(predicted_class="cat"),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_bad_table_is_refused(frame, tiny, tmp_path, cli, words):
    FAULTS[words](frame).to_csv(tmp_path / "scores.csv", index=False)
    assert cli("evaluate", tmp_path / "scores.csv", "--data", tiny.path, "--scale", "probability").refused(
        "scores.csv", words
    )


def test_scale_and_dataset_are_never_guessed(frame, tiny, tmp_path, cli):
    frame.to_csv(path := tmp_path / "scores.csv")
    assert cli("evaluate", path, "--data", tiny.path).refused("scale is required")
    assert cli("evaluate", path, "--data", tiny.path, "--scale", "logit").refused("between 0 and 1")
    other = generate("tiny", tmp_path / "other", seed=1)
    assert cli("evaluate", path, "--data", other.path, "--scale", "probability").refused("made for another dataset")


def test_aliases_and_columns_match_whatever_their_separators():
    columns, aliases = ["A.Round.Object", "dark red", "dark_red"], {"a round object": "Big Circle"}
    assert match_columns(columns, aliases, ["dark_red", "big_circle", "blue"], "scores") == [2, 0, -1]


def test_a_column_that_fits_two_concepts_is_refused():
    with pytest.raises(ElementsError, match="could be dark_red or dark-red"):
        match_columns(["Dark Red"], {}, ["dark_red", "dark-red"], "scores")


def test_predicted_classes_match_whatever_their_separators(frame, truth, synthetic):
    scorer = frame_table(frame.assign(**{"Predicted Class": synthetic.vocabulary.classes[5].replace(" ", "_")}))
    right = evaluate(replace(truth, scorer=scorer), synthetic).images("h_own")
    assert right.tolist() == (synthetic.rows("task", "test").classes == 5).tolist()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda labels: labels.assign(red="present"), "red holds words"),
        (lambda labels: labels.rename(columns={"red": "is_red"}), "no column red, and its column is_red"),
    ],
)
def test_no_concept_of_a_models_own_training_labels_is_lost(frame, truth, synthetic, change, words):
    labels = frame_table(change(frame.set_index("id").round()))
    with pytest.raises(ElementsError, match=words):
        evaluate(replace(truth, own_labels=labels), synthetic)


def logits(margin, noise):
    """Of a model that scores three groups of three concepts."""
    rng = np.random.default_rng(0)
    present = np.eye(3)[rng.integers(3, size=(400, 3))].reshape(400, 9)
    return margin * (2 * present - 1) + rng.normal(0, noise, present.shape)


def log_sigmoid(values):
    return -np.logaddexp(0, -values)


def log_softmax(values):
    groups = values.reshape(-1, 3, 3)
    return (groups - np.logaddexp.reduce(groups, axis=2, keepdims=True)).reshape(values.shape)


MODELS = {
    "untrained": logits(0, 0.05),
    "weak": logits(1, 1),
    "ordinary": logits(4, 0.3),
    "very confident": logits(40, 4),
    "saturated": logits(30, 10).clip(-10, 10),
}


@pytest.mark.parametrize("model", MODELS)
def test_logs_and_percentages_of_probabilities_are_not_taken_for_logits(model):
    # The sigmoids of an untrained model are all but constant, as its logits could be.
    for log in (log_softmax,) if model == "untrained" else (log_softmax, log_sigmoid):
        with pytest.raises(ElementsError, match="log-probabilities"):
            check_logits("scores", log(MODELS[model]).round(6))
        with pytest.raises(ElementsError, match="percentages"):
            check_logits("scores", (100 * np.exp(log(MODELS[model]))).round(4))


@pytest.mark.parametrize("model", MODELS)
def test_the_logits_of_a_model_that_calls_everything_absent_or_present_pass(model):
    values = MODELS[model]
    for gap in (1, 5, 30):
        assert check_logits("scores", values - values.max() - gap) is None
        assert check_logits("scores", values - values.min() + gap) is None


@pytest.mark.parametrize("scores", [-0.01, 0, 0.5, 100, np.linspace(-3, -0.01, 9), np.linspace(0, 100, 9)])
def test_constant_logits_pass(scores):
    assert check_logits("scores", np.zeros((100, 9)) + scores) is None


def test_a_model_that_calls_everything_absent_is_scored_and_its_log_probabilities_are_not(truth, synthetic):
    table = pd.DataFrame(8.0 * truth.scorer.values - 4, truth.scorer.ids, truth.scorer.columns)
    assert evaluate(table - 5, synthetic, scale="logit").h_star.value == 1
    with pytest.raises(ElementsError, match="log-probabilities"):
        evaluate(log_sigmoid(table), synthetic, scale="logit")
