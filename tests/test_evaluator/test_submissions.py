import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import save_file

from elements_gen import ElementsError, generate
from evaluator import evaluate, fit, read_submission
from evaluator.submissions import table_files
from evaluator.submissions.table_files import read_table


@pytest.fixture(scope="module")
def frame(tiny):
    """Noisy probabilities for the task's test rows."""
    truth = tiny.concepts("task", "test")
    values = (1 / (1 + np.exp(1 - 2 * truth - np.random.default_rng(0).normal(size=truth.shape)))).round(6)
    return pd.DataFrame(
        {"id": tiny.table("task", "test", ["id"])["id"].to_pylist()}
        | dict(zip(tiny.manifest.concepts, values.T, strict=True))
    )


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
    "tabs": lambda f: f.to_csv(sep="\t", index=False),
    "title": lambda f: "Scores by id, run 3\n\n" + f.to_csv(index=False).replace("\n", "\n\n", 3),
    "shuffled and upper-case": lambda f: (
        f.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=lambda c: f" {c.upper()} ").to_csv(index=False)
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_table_gives_the_same_report_however_it_was_saved(frame, synthetic, tmp_path, writer):
    frame.to_parquet(tmp_path / "clean.parquet")
    (tmp_path / "saved.csv").write_bytes(WRITERS[writer](frame).encode())
    clean, saved = (
        evaluate(tmp_path / name, synthetic, scale="probability") for name in ("clean.parquet", "saved.csv")
    )
    assert saved.metrics == clean.metrics and 0.4 < clean.h_star.value < 0.9 and "task/train" in clean.h.reason


def test_a_data_frame_is_a_table(frame, synthetic, tmp_path):
    frame.to_parquet(tmp_path / "clean.parquet")
    reports = [
        evaluate(one, synthetic, scale="probability")
        for one in (tmp_path / "clean.parquet", frame, frame.set_index("id"))
    ]
    assert reports[0].metrics == reports[1].metrics == reports[2].metrics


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
    "not ids of this dataset": lambda f: f.assign(id=[one.split("-")[0] for one in f["id"]]),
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


def test_corrupt_and_oversized_tables_are_refused(frame, tmp_path, monkeypatch):
    (tmp_path / "cut.parquet").write_bytes(frame.to_parquet()[:-20])
    (tmp_path / "cut.csv").write_text(frame.to_csv()[:-40])
    frame.to_parquet(tmp_path / "large.parquet")
    for name, words in (("cut.parquet", "damaged"), ("cut.csv", "cells, and the header 12")):
        with pytest.raises(ElementsError, match=words):
            read_table(tmp_path / name)
    monkeypatch.setattr(table_files, "MAX_CELLS", 100)
    with pytest.raises(ElementsError, match="past the limit"):
        read_table(tmp_path / "large.parquet")


def test_a_filled_in_template_is_a_submission_with_its_own_classes(tiny, truth, tmp_path, cli):
    assert cli("template", "--data", tiny.path, "--out", tmp_path).status == 0
    assert cli("evaluate", tmp_path, "--data", tiny.path).refused("submission.yaml:3: scale is required")
    blank = pd.read_csv(tmp_path / "scores.csv", index_col="id")
    blank[:] = pd.DataFrame(truth.scorer.values, truth.scorer.ids, truth.scorer.columns).loc[blank.index]
    blank.assign(predicted_class="Square Red Solid").to_csv(tmp_path / "scores.csv")
    (tmp_path / "submission.yaml").write_text(
        (tmp_path / "submission.yaml").read_text().replace("scale: ", "scale: probability")
    )
    metrics = json.loads(cli("evaluate", tmp_path, "--data", tiny.path, "--json").out)["metrics"]
    assert [metrics[key]["value"] for key in ("h_star", "h", "h_own")] == pytest.approx([1, 1, 1 / 36])
    assert cli("template", "--data", tiny.path, "--out", tmp_path).refused("not empty")


@pytest.fixture
def folder(synthetic, tmp_path):
    return fit("pcbm", synthetic, head=True).save(tmp_path / "pcbm")


def edit(folder, **changes):
    path = folder / "submission.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))


def test_a_saved_submission_scores_as_it_did_in_memory(folder, synthetic):
    report = evaluate(folder, synthetic)
    assert report.metrics == evaluate(fit("pcbm", synthetic, head=True), synthetic).metrics and report.h_own.value == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"projection": "../pcbm/../outside.safetensors"}, "leaves the submission folder"),
        ({"projection": "link.safetensors"}, "leaves the submission folder"),
        ({"backbone": {"name": "cnn", "weights": "../outside.safetensors"}}, "leaves the submission folder"),
        ({"backbone": "transformers:../model"}, "leaves the submission folder"),
        ({"concepts": ["square", "circle"]}, "They must be (2, d)"),
        ({"scores": "scores.csv"}, "only one"),
        ({"trained_on": "odd"}, "Did you mean ood?"),
        ({"labels": "random"}, "Did you mean random25?"),
        ({"aliases": {"square": "circle"}}, "scores circle twice"),
        ({"format": 2}, "newer than this release"),
        ({"scal": "logit"}, "Did you mean scale?"),
    ],
)
def test_a_bad_submission_file_is_refused(folder, tiny, cli, changes, words):
    shutil.copy(folder / "projection.safetensors", folder.parent / "outside.safetensors")
    (folder / "link.safetensors").symlink_to(folder.parent / "outside.safetensors")
    edit(folder, **changes)
    assert cli("evaluate", folder, "--data", tiny.path).refused(words)


@pytest.mark.parametrize(
    ("weight", "words"),
    [
        (torch.zeros(10, 512), "must be (10, 32)"),
        (torch.zeros(32, 10), "has shape (32, 10)"),
        (torch.full((10, 32), torch.nan), "NaN"),
    ],
)
def test_wrong_weights_are_refused(folder, tiny, cli, weight, words):
    save_file({"weight": weight, "bias": torch.zeros(10)}, folder / "projection.safetensors")
    assert cli("evaluate", folder, "--data", tiny.path).refused("projection.safetensors", words)


def test_saving_never_overwrites_a_folder_that_we_did_not_write(folder, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "submission.yaml").write_text("name: by hand")
    with pytest.raises(ElementsError, match="not a submission of ours"):
        read_submission(folder).save(tmp_path / "mine")
