import json
import shutil

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import save_file

from elements_gen import ElementsError
from evaluator import evaluate, fit, read_submission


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
