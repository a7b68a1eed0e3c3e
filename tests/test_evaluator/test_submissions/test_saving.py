"""What we write reads back, and replaces only what we wrote."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import ElementsError, Metric, Projection, Report, Submission, evaluate, fit, read_submission, write_page
from evaluator.submissions.submission import describe

AWKWARD = [
    "no",
    "null",
    "1e4",
    "0x1f",
    "~",
    "a: b",
    "a, #abc",
    "#282828",
    "- x",
    "[x]",
    "'",
    "2027-01-01",
    " a ",
    "<<",
    "=",
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=150)


@st.composite
def submissions(draw):
    concepts = draw(st.lists(TEXT, min_size=1, max_size=12, unique=True))
    classes = draw(st.none() | st.lists(TEXT, min_size=1, max_size=3))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))

    def layer(outputs, inputs):
        return torch.randn(outputs, inputs, generator=generator), torch.randn(outputs, generator=generator)

    scale, between = draw(st.sampled_from([("logit", "relu"), ("probability", "softmax")]))
    hidden = [layer(4, 4)] * (between == "softmax" or draw(st.booleans()))
    head = classes and layer(len(classes), len(concepts))
    about = describe(
        name=draw(TEXT),
        method=draw(st.none() | TEXT),
        seed=draw(st.none() | st.integers(0, 2**63)),
        unlabelled=draw(st.none() | st.booleans()),
        scale=scale,
        backbone={"name": "timm/resnet18", "layer": draw(st.none() | TEXT), "sha256": "1" * 60 + "e100"},
        aliases=draw(st.dictionaries(TEXT, TEXT, max_size=12)),
    )
    return Submission(about, Projection(layer(len(concepts), 4), concepts, scale, hidden, between, head, classes))


@settings(max_examples=40)
@given(submissions())
def test_any_submission_reads_back_as_it_was_saved(submission):
    with tempfile.TemporaryDirectory() as folder:
        read = read_submission(submission.save(folder))
    assert read.about == submission.about
    assert (read.scorer.concepts, read.scorer.classes) == (submission.scorer.concepts, submission.scorer.classes)
    assert torch.equal(read.scorer(torch.eye(4)), submission.scorer(torch.eye(4)))


NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=40)
@given(TEXT, st.dictionaries(TEXT, st.builds(Metric, value=st.none() | NUMBERS, reason=st.none() | TEXT), max_size=4))
def test_any_report_reads_back_as_it_was_saved(name, metrics):
    report = Report(name=name, metrics=metrics, notes=[name], concepts={name: {"auroc": None}})
    with tempfile.TemporaryDirectory() as folder:
        report.save(Path(folder, "report.json"))
        assert Report.load(Path(folder, "report.json")) == report


def test_a_dictionary_of_thousands_of_long_names_reads_back(tmp_path):
    names = [f"a concept with a rather long name, number {number}" for number in range(4500)]
    projection = Projection((torch.zeros(4500, 2), None), names)
    submission = Submission(describe(name="wide", scale="logit", backbone="synthetic"), projection)
    assert read_submission(submission.save(tmp_path)).scorer.concepts == names


@pytest.fixture(scope="module")
def fitted(synthetic):
    return fit("pcbm", synthetic)


def test_a_submission_that_could_not_be_read_again_replaces_nothing(fitted, tmp_path):
    fitted.save(tmp_path)
    unnamed = replace(fitted, scorer=replace(fitted.scorer, concepts=[""] * 10))
    with pytest.raises(ElementsError, match="cannot be saved"):
        unnamed.save(tmp_path)
    assert read_submission(tmp_path).scorer.concepts == fitted.scorer.concepts


def test_saving_again_removes_our_leftovers_and_keeps_the_users_files(cnn, truth, tmp_path):
    fit("pcbm", cnn).save(tmp_path)
    (tmp_path / "backbone.yaml").write_text("mine")
    truth.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        ".elements",
        "backbone.yaml",
        "scores.parquet",
        "submission.yaml",
    }


@pytest.mark.parametrize("name", ["submission.yaml", "scores.parquet"])
def test_a_file_that_the_user_edited_or_added_is_never_overwritten(fitted, truth, tmp_path, name):
    fitted.save(tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ElementsError, match=f"{name} is yours"):
        truth.save(tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert (tmp_path / "projection.safetensors").exists()


def test_a_refit_over_seeds_keeps_the_users_files_and_the_weights_that_it_reads(tiny, cnn, cli, tmp_path):
    def refit(seeds, backbone):
        setting = ["--seeds", seeds, "--option", f"penalty={seeds}", "--backbone", backbone]
        return cli("fit", "pcbm", "--data", tiny.path, *setting, "--out", tmp_path)

    assert refit(3, "cnn").status == 0
    mine = tmp_path / "seed-2" / "backbone.yaml"
    mine.write_text("name: cnn\nweights: ../seed-0/backbone.safetensors\n")
    assert refit(2, mine).status == 0
    assert [path.name for path in mine.parent.iterdir() if path.is_file()] == ["backbone.yaml"]
    assert (tmp_path / "seed-1" / "backbone.safetensors").exists()
    with (tmp_path / "seed-1" / "submission.yaml").open("a") as file:
        file.write("aliases: {}\n")
    assert refit(1, "cnn").refused("seed-1", "was edited")


def test_weights_that_changed_after_the_fit_are_not_saved_with_it(cnn, tmp_path):
    weights = Path(shutil.copyfile(cnn.backbone.spec.weights, tmp_path / "weights.safetensors"))
    submission = fit("pcbm", cnn).changed(backbone=cnn.backbone.spec.model_copy(update={"weights": weights}))
    weights.write_bytes(b"a later checkpoint")
    with pytest.raises(ElementsError, match="changed since the fit"):
        submission.save(tmp_path / "out")


def test_a_page_a_report_and_a_preview_replace_only_their_own_kind(truth, synthetic, cli, tmp_path):
    report = evaluate(truth, synthetic)

    def preview(path):
        if (outcome := cli("preview", "tiny", "--out", path)).status:
            raise ElementsError(outcome.err)

    writers = {"r.json": report.save, "r.html": lambda path: write_page(report, synthetic.data, path), "r.png": preview}
    for name, write in writers.items():
        write(tmp_path / name)
        write(tmp_path / name)
        (tmp_path / name).write_text("mine")
        with pytest.raises(ElementsError, match="of ours"):
            write(tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"
